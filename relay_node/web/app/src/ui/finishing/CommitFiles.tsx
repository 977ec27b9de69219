import { toggled } from "../../logic/changes";
import { revealed } from "../../logic/untrusted";
import type { CommitFile, CommitParams, Committed, LeftFile } from "../../protocol";
import { FileFold } from "../review/FileList";
import type { Whose } from "./parts";
import { previewDiff } from "./useConfirming";

const PARTS: Partial<Record<CommitFile["part"], string>> = {
  agent_lines: "Only the agent's lines go in. Yours stay uncommitted.",
  both: "All of it goes in, with your changes.",
  yours: "Your own changes go in.",
};
const WHY_LEFT: Partial<Record<LeftFile["why"], string>> = {
  yours: "Your own changes",
  entangled: "The agent's changes and yours meet. Tick it to commit both.",
  nested: "In a repository of its own",
};

interface Props extends Whose {
  preview: Committed;
  params: CommitParams;
  ticked: string[];
  onChange(ticked: string[]): void;
}

/** All that is uncommitted, in an order that no tick changes. */
export function CommitFiles({ computer, preview, params, ticked, onChange }: Props) {
  const { files, file_count, left, left_count } = preview;
  const yoursLast = (file: CommitFile | LeftFile) => Number(("part" in file ? file.part : file.why) === "yours");
  const rows = [...files, ...left].sort((a, b) => yoursLast(a) - yoursLast(b) || (a.path < b.path ? -1 : 1));
  const unlisted = file_count + left_count - rows.length;
  const read = (path: string) => previewDiff(computer, "git.commit", params, path);
  return (
    <ul class="commit-files" aria-label="Files">
      {rows.map((file) => {
        const { path } = file;
        const note = "part" in file ? PARTS[file.part] : WHY_LEFT[file.why];
        return (
          <li key={path}>
            <label>
              <input
                type="checkbox"
                aria-label={revealed(path)}
                checked={ticked.includes(path)}
                // A choice names each file, which it cannot where some are not listed.
                disabled={file_count > files.length || ("why" in file && file.why === "nested")}
                onChange={() => onChange(toggled(ticked, path))}
              />
            </label>
            {"part" in file && ticked.includes(path) ? (
              <FileFold computer={computer} mark={preview.mark} file={file} read={() => read(path)} />
            ) : (
              <span class="tool-title">{revealed(path)}</span>
            )}
            {note && <small class="hint">{note}</small>}
          </li>
        );
      })}
      {unlisted > 0 && <li class="hint unlisted">And {unlisted} more.</li>}
    </ul>
  );
}
