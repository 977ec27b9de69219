// The choices that a new agent, a clone and an agent's settings share.

import { useEffect } from "preact/hooks";
import { harnessesOf } from "../../logic/problems";
import { groupNames } from "../../logic/roster";
import { projectFolder } from "../../logic/subjects";
import { folderAmong, harnessLabel } from "../../logic/words";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { Chips } from "../parts/Chips";
import { Choices, MOST_SEGMENTS } from "../parts/Choices";
import { Field, VERBATIM } from "../parts/Field";
import { Select } from "../parts/Select";
import { QuotaLines } from "../usage/QuotaLines";

interface Props {
  computer: Computer;
  value: string;
  onChange(value: string): void;
}

const RECENT_FOLDERS = 6;

/** Only the computer knows which still exist. Until it has said, or if it is too old to, the roster is gone by. */
export function useRecentFolders(computer: Computer): string[] {
  const listed = useAnswer(computer, "folder.list", {}, computer.owned.value).result;
  const folders =
    listed ??
    computer.subjects.value
      .filter(({ folderMissing }) => !folderMissing)
      .toSorted((first, second) => second.updatedAt - first.updatedAt)
      .map((subject) => projectFolder(subject.agent ?? subject));
  return [...new Set(folders.map((folder) => computer.shortPath(folder)))].filter(Boolean).slice(0, RECENT_FOLDERS);
}

export function HarnessField({ computer, value, onChange, optional }: Props & { optional?: boolean }) {
  const options = harnessesOf(computer.description.value).map((cli) => ({ value: cli, label: harnessLabel(cli) }));
  const fit = options.length <= MOST_SEGMENTS;
  if (optional) options.unshift({ value: "", label: "Any" });
  return (
    <div>
      <Choices legend="Harness" segmented={fit} options={options} chosen={[value]} onChoose={onChange} />
      <QuotaLines computer={computer} harnesses={options.map((option) => option.value)} />
    </div>
  );
}

export function FolderField({ computer, ...props }: Props & { optional?: boolean }) {
  return <FolderAmong recent={useRecentFolders(computer)} {...props} />;
}

export function FolderAmong({
  recent,
  value,
  onChange,
  optional,
}: Omit<Props, "computer"> & { recent: string[]; optional?: boolean }) {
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
        values={recent}
        chosen={value}
        show={(folder) => folderAmong(folder, recent)}
        onChoose={onChange}
      />
    </div>
  );
}

/** Left out while the computer has no classes. */
export function ClassField({ computer, value, onChange, hint }: Props & { hint?: string }) {
  useEffect(() => void computer.fleet.loadClasses(), [computer]);
  const classes = computer.fleet.classes.value ?? [];
  if (classes.length === 0) return null;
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
