import { useState } from "preact/hooks";
import type { AgentClass, Level } from "../../protocol";
import { changedState } from "../../protocol/errors";
import type { Computer } from "../../state/computer";
import { Field } from "../parts/Field";
import { Select } from "../parts/Select";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { levelOptions } from "../sheets/LevelChoices";
import { ModelField } from "../sheets/ModelField";
import { FolderField, HarnessField } from "../sheets/ProfileFields";
import { NameField } from "../sheets/SpawnFields";
import { ChangedMeanwhile, NOT_SAVED } from "./ChangedMeanwhile";
import { ArgumentsField, DirectoriesField, linesOf, PERSISTENT } from "./LaunchFields";
import { SaveButton } from "./SaveButton";
import { useSaving } from "./useSaving";

interface Props {
  computer: Computer;
  /** Absent for a new one. */
  agentClass?: AgentClass;
  onSaved(): void;
}

/** What is left empty is left to each agent. */
export function ClassSheet({ computer, agentClass, onSaved }: Props) {
  const short = (path: string) => computer.shortPath(path);
  const [form, setForm] = useState<AgentClass>({ name: "", ...agentClass, cwd: short(agentClass?.cwd ?? "") });
  const [directories, setDirectories] = useState((agentClass?.directories ?? []).map(short).join("\n"));
  const set = (change: Partial<AgentClass>) => setForm({ ...form, ...change });
  /** What a save found in place of the class that was opened. Null if that has been removed. */
  const [present, setPresent] = useState<AgentClass | null>();
  const noteChange = (error: unknown) => {
    const changed = changedState(error);
    if (changed) setPresent(changed.agent_class ?? null);
    throw changed ? NOT_SAVED : error;
  };
  const saving = useSaving(async (replacing?: true) => {
    const { fleet, link } = computer;
    // Saving replaces a class of the same name.
    await fleet.loadClasses();
    if (!agentClass && fleet.classes.peek()?.some(({ name }) => name.toLowerCase() === form.name.toLowerCase()))
      throw new Error("Another class has that name.");
    await link
      .call("class.save", {
        name: form.name,
        description: form.description?.trim(),
        cli: form.cli || null,
        cwd: form.cwd?.trim() || null,
        effort: form.effort?.trim() || null,
        // These two belong to one harness.
        model: (form.cli && form.model?.trim()) || null,
        arguments: form.cli && form.arguments?.length ? form.arguments : null,
        permissions: form.permissions,
        directories: directories.trim() ? linesOf(directories) : null,
        persistent: form.persistent,
        worktree: form.worktree,
        mark: (replacing ? present : agentClass)?.mark ?? undefined,
      })
      .catch(noteChange);
    await fleet.loadClasses();
  }, onSaved);

  return (
    <Sheet title={agentClass ? `Class ${agentClass.name}` : "New class"}>
      <form onSubmit={saving.onSubmit}>
        {!agentClass && <NameField value={form.name} onInput={(name) => set({ name })} required />}
        <Field label="Description">
          <input
            value={form.description ?? ""}
            maxLength={500}
            placeholder="What its agents are for"
            onInput={(event) => set({ description: event.currentTarget.value })}
          />
        </Field>
        <HarnessField
          computer={computer}
          optional
          value={form.cli ?? ""}
          onChange={(cli) => set({ cli, model: null, effort: null, arguments: null })}
        />
        {form.cli && (
          <>
            <ModelField
              computer={computer}
              cli={form.cli}
              usual="Any"
              value={{ model: form.model, effort: form.effort }}
              onChange={set}
            />
            <ArgumentsField
              computer={computer}
              cli={form.cli}
              value={form.arguments ?? []}
              onChange={(names) => set({ arguments: names })}
            />
          </>
        )}
        <FolderField computer={computer} optional value={form.cwd ?? ""} onChange={(cwd) => set({ cwd })} />
        <Select<Level | "">
          label="Permissions"
          options={[{ value: "", label: "Any" }, ...levelOptions(computer)]}
          value={form.permissions ?? ""}
          onChoose={(level) => set({ permissions: level || null })}
        />
        <DirectoriesField value={directories} onChange={setDirectories} />
        <div class="panel">
          <Switch {...PERSISTENT} on={form.persistent ?? true} onToggle={(persistent) => set({ persistent })} />
          <Switch
            label="Give each its own copy of the files"
            hint="In a git worktree, to merge or discard later."
            on={form.worktree ?? false}
            onToggle={(worktree) => set({ worktree })}
          />
        </div>
        {agentClass && <p class="hint">Agents that exist keep their settings.</p>}
        {agentClass && present !== undefined && (
          <ChangedMeanwhile
            what={`Yours are above. On ${computer.name}, the class has ${present ? "changed:" : "been removed."}`}
            failure={saving.error}
            onDiscard={onSaved}
            onReplace={() => saving.saveWith(true)}
          >
            {present && <Differences from={agentClass} to={present} />}
          </ChangedMeanwhile>
        )}
        <SaveButton computer={computer} action={saving} />
      </form>
    </Sheet>
  );
}

const SETTINGS: Record<Exclude<keyof AgentClass, "name" | "mark">, string> = {
  description: "Description",
  cli: "Harness",
  model: "Model",
  effort: "Effort",
  arguments: "Arguments",
  cwd: "Folder",
  permissions: "Permissions",
  directories: "Extra directories",
  persistent: "Keep the conversation",
  worktree: "Own copy of the files",
};

function Differences({ from, to }: { from: AgentClass; to: AgentClass }) {
  const words = (value: unknown) =>
    typeof value === "boolean" ? (value ? "yes" : "no") : [value ?? []].flat().join(", ") || "not set";
  const keys = Object.keys(SETTINGS) as (keyof typeof SETTINGS)[];
  return keys
    .filter((key) => words(from[key]) !== words(to[key]))
    .map((key) => (
      <p key={key} dir="auto">
        <strong>{SETTINGS[key]}:</strong> {words(to[key])}
      </p>
    ));
}
