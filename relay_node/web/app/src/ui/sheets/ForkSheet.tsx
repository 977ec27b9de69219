import { Folder } from "lucide-preact";
import { useState } from "preact/hooks";
import { freeName, nameFrom } from "../../logic/names";
import type { Subject } from "../../logic/subjects";
import { folderName, harnessLabel } from "../../logic/words";
import type { Level } from "../../protocol";
import type { Computer } from "../../state/computer";
import { useDraft } from "../../state/drafts";
import { Callout, ProblemCallout } from "../parts/Callout";
import { Choices } from "../parts/Choices";
import { submitting } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { LevelChoices } from "./LevelChoices";
import { Confirm, NameField, TaskField } from "./SpawnFields";
import { useSpawn } from "./useSpawn";

/** `source` is a row of the roster, or a name or id that the person typed. */
export function ForkSheet({ computer, source }: { computer: Computer; source: Subject | string }) {
  const { id, title, cli, cwd, named } =
    typeof source === "string" ? { id: source, title: source, named: true, cli: undefined, cwd: undefined } : source;
  const { start, busy, obstacle, problem, candidates } = useSpawn(computer, cli);
  const [name, setName] = useState(() => suggestName(computer, named || !cwd ? title : folderName(cwd)));
  const [task, setTask] = useDraft(`${computer.key}/${id}/fork`);
  const [permissions, setPermissions] = useState<Level>();
  const [meant, setMeant] = useState<string>();

  const fork = () =>
    start({ fork_from: meant ?? id, name: name || undefined, task: task.trim() || undefined, permissions }, () =>
      setTask(""),
    );

  if (obstacle)
    return (
      <Sheet title={`Fork ${title}`}>
        <ProblemCallout problem={obstacle} />
      </Sheet>
    );
  return (
    <Sheet title={`Fork ${title}`}>
      <form onSubmit={submitting(fork)}>
        <NameField value={name} onInput={setName} />
        <TaskField value={task} onInput={setTask} />
        <LevelChoices computer={computer} level={permissions} onChoose={setPermissions} />
        <div class="field">
          <span>Runs on {computer.name} in</span>
          <p class="folder">
            <Folder size={16} />
            <span>{cwd ?? "the folder of its source"}</span>
          </p>
        </div>
        <Callout tone="info">The original carries on untouched, but both agents then edit the same files.</Callout>
        {candidates.length > 0 && (
          <Choices
            legend="Which one?"
            options={candidates.map((each) => ({
              value: each.id,
              label: `${each.name ?? "Untitled"} · ${each.id.slice(0, 8)}`,
              hint: `${harnessLabel(each.cli)} in ${each.cwd}`,
            }))}
            chosen={[meant]}
            onChoose={setMeant}
          />
        )}
        <Confirm computer={computer} label="Fork" busy={busy} problem={problem} />
      </form>
    </Sheet>
  );
}

function suggestName(computer: Computer, source: string): string {
  const stem = nameFrom(source).replace(/-fork(-\d+)?$/, "");
  return freeName(
    stem ? `${stem}-fork` : "fork",
    computer.agents.value.map((agent) => agent.name),
  );
}
