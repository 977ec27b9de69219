import { ChevronRight } from "lucide-preact";
import { useState } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import { count } from "../../logic/words";
import type { FileChange } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { Waiting } from "../parts/Waiting";
import { Diff, LineCounts } from "../text/Diff";

const SHOWN_AT_FIRST = 8;
const LINES_SHOWN = 3_000;

interface Props {
  computer: Computer;
  agent: string;
  files: FileChange[];
  /** How many there are, which may be more than are listed. */
  total: number;
}

/** Each opens to the fork's own changes to it. */
export function Files({ computer, agent, files, total }: Props) {
  const [all, setAll] = useState(false);
  const shown = all ? files : files.slice(0, SHOWN_AT_FIRST);
  return (
    <div class="folds">
      {shown.map((file) => (
        <FileFold key={file.path} computer={computer} agent={agent} file={file} />
      ))}
      {shown.length < files.length ? (
        <button type="button" class="button quiet" onClick={() => setAll(true)}>
          Show {count(total - shown.length, "more file")}
        </button>
      ) : (
        total > shown.length && <p class="hint">And {count(total - shown.length, "more file")}.</p>
      )}
    </div>
  );
}

function FileFold({ computer, agent, file }: { computer: Computer; agent: string; file: FileChange }) {
  const [open, setOpen] = useState(false);
  return (
    <details class="tool" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="tool-title">{revealed(file.path)}</span>
        {file.status !== "changed" && <span class="tag">{file.status === "added" ? "New" : "Deleted"}</span>}
        {file.added === null ? (
          <span class="tag">Binary</span>
        ) : (
          <LineCounts added={file.added} removed={file.removed ?? 0} />
        )}
        <ChevronRight class="chevron" size={16} />
      </summary>
      {open && <FileDiff key={`${file.added} ${file.removed}`} computer={computer} agent={agent} path={file.path} />}
    </details>
  );
}

function FileDiff({ computer, agent, path }: { computer: Computer; agent: string; path: string }) {
  const { result, error } = useAnswer(computer, "worktree.diff", { agent, path });
  // The row above already names the file.
  const lines =
    result?.text.replace(/^(?:(?:diff --git|index|---|\+\+\+|\w+ file mode 100644).*\n)+/, "").split("\n") ?? [];
  return (
    <div class="tool-body">
      {result ? (
        <Diff diff={lines.slice(0, LINES_SHOWN).join("\n")} />
      ) : (
        <Waiting computer={computer} error={error}>
          Reading…
        </Waiting>
      )}
      {(result?.shortened || lines.length > LINES_SHOWN) && (
        <p class="exact">There is more. Read the rest on {computer.name}.</p>
      )}
    </div>
  );
}
