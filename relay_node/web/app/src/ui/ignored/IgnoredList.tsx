import { useState } from "preact/hooks";
import { toggled } from "../../logic/changes";
import { bytes } from "../../logic/contents";
import { revealed } from "../../logic/untrusted";
import type { IgnoredFile } from "../../protocol";
import { Callout, Sentence } from "../parts/Callout";
import { Choices } from "../parts/Choices";

const SHOWN_AT_FIRST = 5;

interface Props {
  legend: string;
  files: IgnoredFile[];
  ticked: string[];
  /** Those that cannot be changed here, as `.worktreeinclude` asks for them. */
  fixed?: string[];
  onChange(ticked: string[]): void;
}

/** Ignored files to tick. None that is ticked is ever folded away. */
export function IgnoredList({ legend, files, ticked, fixed = [], onChange }: Props) {
  const [most, setMost] = useState(() =>
    Math.max(SHOWN_AT_FIRST, files.findLastIndex(({ path }) => ticked.includes(path)) + 1),
  );
  const pointing = files.filter(({ path, points_at_source }) => points_at_source && ticked.includes(path));
  return (
    <div class="ignored">
      <Choices
        legend={legend}
        multiple
        options={files.slice(0, most).map(({ path, size, more, settings }) => ({
          value: path,
          label: revealed(path),
          hint: `${more ? "Over " : ""}${bytes(size)}${
            fixed.includes(path) ? " · by .worktreeinclude" : settings ? " · looks like settings" : ""
          }`,
          disabled: fixed.includes(path),
        }))}
        chosen={ticked}
        onChoose={(path) => onChange(toggled(ticked, path))}
      />
      {files.length > most && (
        <button type="button" class="button quiet" onClick={() => setMost(files.length)}>
          Show {files.length - most} more
        </button>
      )}
      {pointing.map(({ path, points_at_source }) => (
        <Callout key={path} tone="warning">
          A copy of <code>{revealed(path)}</code> still points at the source's folder
          {points_at_source !== path && `, in ${revealed(points_at_source ?? "")}`}.{" "}
          <Sentence text="The fork may then run or change the source's files. A `setup` command can make it afresh." />
        </Callout>
      ))}
    </div>
  );
}
