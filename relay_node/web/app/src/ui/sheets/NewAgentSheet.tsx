import { useMemo, useState } from "preact/hooks";
import { harnessesOf } from "../../logic/problems";
import { isAbove } from "../../logic/words";
import type { Level } from "../../protocol";
import type { Computer } from "../../state/computer";
import { computers } from "../../state/computers";
import { filesKey, useDraftFiles, useGatheredDraft } from "../../state/drafts";
import { TaskFiles } from "../attachments/Attached";
import { ProblemCallout } from "../parts/Callout";
import { Choices } from "../parts/Choices";
import { submitting } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { LevelChoices } from "./LevelChoices";
import { type ModelChoice, ModelField } from "./ModelField";
import { ClassField, FolderAmong, GroupField, HarnessField, useRecentFolders } from "./ProfileFields";
import { Confirm, NameField, TaskField } from "./SpawnFields";
import { useSpawn } from "./useSpawn";

export function NewAgentSheet() {
  const all = computers.value.filter((each) => !each.shutOut.value);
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
      {computer ? (
        <NewAgentForm computer={computer} others={all.filter((each) => each !== computer)} />
      ) : (
        <p class="hint">Pair this device again first.</p>
      )}
    </Sheet>
  );
}

interface Chosen extends ModelChoice {
  cli?: string;
  cwd?: string;
  permissions?: Level;
  worktree?: boolean;
  /** The computer and harness whose list the model is from. */
  modelFor?: string;
}

const taskKey = ({ key }: Computer): string => `${key}/new`;

/** What was filled in stays when another computer is chosen, as far as that one offers it. */
function NewAgentForm({ computer, others }: { computer: Computer; others: Computer[] }) {
  const spawning = useSpawn(computer);
  const { start, obstacle } = spawning;
  const recent = useRecentFolders(computer);
  const lastUsed = useMemo(() => lastHarness(computer), [computer]);
  const [chosen, setChosen] = useState<Chosen>({});
  const choose = (choice: Chosen) => setChosen({ ...chosen, ...choice });
  const [typedClass, setClassName] = useState("");
  const [group, setGroup] = useState("");
  const [name, setName] = useState("");
  const [task, setTask] = useGatheredDraft(taskKey(computer), others.map(taskKey));
  const files = useDraftFiles(taskKey(computer), others.map(taskKey));
  const description = computer.description.value;
  const agentClass = computer.fleet.classes.value?.find((each) => each.name === typedClass);
  const className = agentClass?.name ?? "";
  const offered = harnessesOf(description);
  const cli =
    offered.find((each) => each === chosen.cli) ??
    agentClass?.cli ??
    offered.find((each) => each === lastUsed) ??
    offered[0] ??
    "";

  const cwd = chosen.cwd ?? computer.shortPath(agentClass?.cwd ?? recent[0] ?? "");
  const level = chosen.permissions && !isAbove(chosen.permissions, computer.ceiling) ? chosen.permissions : undefined;
  const permissions = level ?? agentClass?.permissions ?? description.default_permissions;
  const worktree = chosen.worktree ?? agentClass?.worktree ?? false;
  const modelFor = `${computer.key}/${cli}`;
  const { model, effort }: ModelChoice = chosen.modelFor === modelFor ? chosen : {};
  const create = () =>
    start(
      {
        cli,
        cwd: cwd.trim(),
        name: name || undefined,
        task: task.trim() || undefined,
        attachments: files.length > 0 ? files : undefined,
        model: model || undefined,
        effort: effort || undefined,
        permissions: computer.lacks(cli, "levels") ? undefined : level,
        worktree: chosen.worktree,
        agent_class: className || undefined,
        group: group.trim() || undefined,
      },
      [taskKey(computer), filesKey(taskKey(computer))],
    );
  if (obstacle) return <ProblemCallout problem={obstacle} />;
  return (
    <form onSubmit={submitting(create)}>
      <ClassField computer={computer} value={className} onChange={setClassName} />
      <HarnessField computer={computer} value={cli} onChange={(value) => choose({ cli: value })} />
      <FolderAmong recent={recent} value={cwd} onChange={(value) => choose({ cwd: value })} />
      <TaskField value={task} onInput={setTask} />
      {(task || files.length > 0) && <TaskFiles computer={computer} files={files} draftKey={taskKey(computer)} />}
      <NameField value={name} onInput={setName} />
      <LevelChoices
        computer={computer}
        cli={cli}
        level={permissions}
        onChoose={(level) => choose({ permissions: level })}
      />
      <ModelField
        computer={computer}
        cli={cli}
        usual={(agentClass?.cli === cli && agentClass.model) || "The usual one"}
        value={{ model, effort }}
        onChange={(choice) => choose({ ...choice, modelFor })}
      />
      {computer.fleet.supported.value && (
        <>
          <GroupField computer={computer} value={group} onChange={setGroup} />
          <div class="panel">
            <Switch
              label="Give it its own copy of the files"
              hint="In a git worktree, to merge or discard later."
              on={worktree}
              onToggle={(on) => choose({ worktree: on })}
            />
          </div>
        </>
      )}
      <Confirm computer={computer} label="Start" spawning={spawning} />
    </form>
  );
}

function lastHarness(computer: Computer): string | undefined {
  return computer.subjects.value.toSorted((first, second) => second.updatedAt - first.updatedAt)[0]?.cli;
}
