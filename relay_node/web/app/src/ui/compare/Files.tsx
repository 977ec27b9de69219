import { ChevronRight } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import { count } from "../../logic/words";
import type { DiffParams, Diff as DiffResult, FileChange } from "../../protocol";
import type { Answer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { Waiting } from "../parts/Waiting";
import { Diff, LineCounts } from "../text/Diff";

const SHOWN_AT_FIRST = 8;
const LINES_SHOWN = 3_000;

interface Props {
  computer: Computer;
  agent: string;
  /** Without it, what the fork has changed since its fork point. */
  of?: DiffParams["of"];
  /** `file_count` may be more than are listed. An older node gives no `mark`. */
  changes: { files: FileChange[]; file_count: number; mark?: string | null };
  /** For changes that are not a fork's. */
  read?(path: string): Promise<DiffResult>;
}

/** Each opens to its diff, which follows `changes`. */
export function Files(props: Props) {
  const { files, file_count: total } = props.changes;
  const [all, setAll] = useState(false);
  const shown = all ? files : files.slice(0, SHOWN_AT_FIRST);
  return (
    <div class="folds">
      {shown.map((file) => (
        <FileFold key={file.path} file={file} {...props} />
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

export function FileFold({ file, ...props }: Props & { file: FileChange }) {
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
      {open && <FileDiff file={file} {...props} />}
    </details>
  );
}

function FileDiff({
  computer,
  agent,
  of,
  changes: { mark },
  read = (path) => computer.link.call("worktree.diff", { agent, path, of: mark ? of : undefined }),
  file: { path, added, removed },
}: Props & { file: FileChange }) {
  // The old text stays until the new has come, so that the reader keeps their place.
  const [{ result, error }, setAnswer] = useState<Answer<DiffResult>>({});
  const online = computer.online.value;
  useEffect(() => {
    if (!online) return undefined;
    let current = true;
    read(path).then(
      (result) => current && setAnswer({ result }),
      (error: unknown) => current && setAnswer({ error }),
    );
    return () => {
      current = false;
    };
  }, [computer, agent, path, of, mark, added, removed, online]);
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
