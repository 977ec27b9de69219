import { useState } from "preact/hooks";
import { harnessesOf } from "../../logic/problems";
import { folderName, harnessLabel } from "../../logic/words";
import type { Computer } from "../../state/computer";
import { computers } from "../../state/computers";
import { useDraft } from "../../state/drafts";
import { ProblemCallout } from "../parts/Callout";
import { Choices } from "../parts/Choices";
import { Field, submitting, VERBATIM } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { LevelChoices } from "./LevelChoices";
import { Confirm, NameField, TaskField } from "./SpawnFields";
import { useSpawn } from "./useSpawn";

const RECENT_FOLDERS = 6;

export function NewAgentSheet() {
  const all = computers.value;
  const [computer, setComputer] = useState(all.find((each) => each.commandable.value) ?? all[0]);
  return (
    <Sheet title="New agent">
      {all.length > 1 && (
        <Choices
          legend="Computer"
          segmented
          options={all.map(({ key, name }) => ({ value: key, label: name }))}
          chosen={[computer?.key]}
          onChoose={(key) => setComputer(all.find((each) => each.key === key))}
        />
      )}
      {computer && <NewAgentForm key={computer.key} computer={computer} />}
    </Sheet>
  );
}

function NewAgentForm({ computer }: { computer: Computer }) {
  const spawning = useSpawn(computer);
  const { start, obstacle } = spawning;
  const harnesses = harnessesOf(computer.description.value);
  const newestFirst = computer.subjects.value.toSorted((first, second) => second.updatedAt - first.updatedAt);
  const folders = [...new Set(newestFirst.map((subject) => computer.shortPath(subject.cwd)))]
    .filter(Boolean)
    .slice(0, RECENT_FOLDERS);
  const [cli, setCli] = useState(harnesses.find((each) => each === newestFirst[0]?.cli) ?? harnesses[0]);
  const [cwd, setCwd] = useState(folders[0] ?? "");
  const [name, setName] = useState("");
  const [task, setTask] = useDraft(`${computer.key}/new`);
  const [permissions, setPermissions] = useState(computer.description.value.default_permissions);

  const create = () =>
    start({ cli, cwd: cwd.trim(), name: name || undefined, task: task.trim() || undefined, permissions }, () =>
      setTask(""),
    );

  if (obstacle) return <ProblemCallout problem={obstacle} />;
  return (
    <form onSubmit={submitting(create)}>
      <Choices
        legend="Coding agent"
        segmented
        options={harnesses.map((value) => ({ value, label: harnessLabel(value) }))}
        chosen={[cli]}
        onChoose={setCli}
      />
      <div>
        <Field label="Folder">
          <input
            required
            pattern="[\/~].*"
            title="A whole path, starting with / or ~"
            placeholder="~/code/project"
            value={cwd}
            onInput={(event) => setCwd(event.currentTarget.value)}
            {...VERBATIM}
          />
        </Field>
        {folders.length > 0 && (
          <fieldset class="chips" aria-label="Recent folders">
            {folders.map((folder) => (
              <button
                key={folder}
                type="button"
                title={folder}
                aria-pressed={folder === cwd}
                onClick={() => setCwd(folder)}
              >
                {folderName(folder)}
              </button>
            ))}
          </fieldset>
        )}
      </div>
      <TaskField value={task} onInput={setTask} />
      <NameField value={name} onInput={setName} />
      <LevelChoices computer={computer} level={permissions} onChoose={setPermissions} />
      <Confirm computer={computer} label="Start" spawning={spawning} />
    </form>
  );
}
