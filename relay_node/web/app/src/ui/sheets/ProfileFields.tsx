// The choices that a new agent, a clone and an agent's settings share.
import { useEffect } from "preact/hooks";
import { harnessesOf } from "../../logic/problems";
import { groupNames } from "../../logic/roster";
import { folderName, harnessLabel } from "../../logic/words";
import type { Computer } from "../../state/computer";
import { Chips } from "../parts/Chips";
import { Choices } from "../parts/Choices";
import { Field, VERBATIM } from "../parts/Field";
import { Select } from "../parts/Select";

interface Props {
  computer: Computer;
  value: string;
  onChange(value: string): void;
}

const RECENT_FOLDERS = 6;

export function recentFolders(computer: Computer): string[] {
  const newestFirst = computer.subjects.value.toSorted((first, second) => second.updatedAt - first.updatedAt);
  const folders = newestFirst.map(({ agent, cwd }) => computer.shortPath(agent?.worktree?.source ?? cwd));
  return [...new Set(folders)].filter(Boolean).slice(0, RECENT_FOLDERS);
}

export function HarnessField({ computer, value, onChange, optional }: Props & { optional?: boolean }) {
  const options = harnessesOf(computer.description.value).map((cli) => ({ value: cli, label: harnessLabel(cli) }));
  if (optional) options.unshift({ value: "", label: "Any" });
  return <Choices legend="Coding agent" segmented options={options} chosen={[value]} onChoose={onChange} />;
}

export function FolderField({ computer, value, onChange, optional }: Props & { optional?: boolean }) {
  return (
    <div>
      <Field label="Folder">
        <input
          required={!optional}
          pattern="[\/~].*"
          title="A whole path, starting with / or ~"
          placeholder={optional ? "Any" : "~/code/project"}
          value={value}
          onInput={(event) => onChange(event.currentTarget.value)}
          {...VERBATIM}
        />
      </Field>
      <Chips
        label="Recent folders"
        values={recentFolders(computer)}
        chosen={value}
        show={folderName}
        onChoose={onChange}
      />
    </div>
  );
}

/** Left out while the computer has no classes, unless there is a `hint` to give. */
export function ClassField({ computer, value, onChange, hint }: Props & { hint?: string }) {
  useEffect(() => void computer.fleet.loadClasses(), [computer]);
  const classes = computer.fleet.classes.value ?? [];
  if (classes.length === 0 && !hint) return null;
  return (
    <Select
      label="Class"
      options={[{ value: "", label: "None" }, ...classes.map(({ name }) => ({ value: name, label: name }))]}
      value={value}
      hint={hint ?? classes.find(({ name }) => name === value)?.description}
      onChoose={onChange}
    />
  );
}

export function GroupField({ computer, value, onChange }: Props) {
  return (
    <div>
      <Field label="Group">
        <input
          value={value}
          maxLength={64}
          placeholder="None"
          autocomplete="off"
          onInput={(event) => onChange(event.currentTarget.value)}
        />
      </Field>
      <Chips
        label="In use"
        values={groupNames(computer.agents.value)}
        chosen={value}
        onChoose={(group) => onChange(group === value ? "" : group)}
      />
    </div>
  );
}
