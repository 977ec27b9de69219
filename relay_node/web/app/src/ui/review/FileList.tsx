import { ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import { count } from "../../logic/words";
import type { ChangedFile, Diff } from "../../protocol";
import { type Answer, unlessDropped } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { Failure } from "../parts/Failure";
import { Waiting } from "../parts/Waiting";
import { LineCounts } from "../text/Diff";
import { PatchView } from "./PatchView";
import type { Notes } from "./useNotes";
import "./review.css";

const STATUSES: Record<string, string> = { added: "New", deleted: "Deleted", renamed: "Renamed" };
const MORE_AT_ONCE = 200;

interface Shared {
  computer: Computer;
  read(file: ChangedFile): Promise<Diff>;
  /** A file with no `version` is read again when this changes. */
  mark?: string | null;
  notes?: Notes;
  /** What goes under an open file. */
  actions?(file: ChangedFile): ComponentChildren;
}

interface Props extends Shared {
  files: ChangedFile[];
  /** It may be more than are listed. */
  total: number;
  shownAtFirst: number;
  /** How many of the first files are open from the start. */
  openAtFirst?: number;
}

/** Each opens to its diff, which is read only then. */
export function FileList(props: Props) {
  const { files, total, openAtFirst = 0 } = props;
  const [limit, setLimit] = useState(props.shownAtFirst);
  const shown = files.slice(0, limit);
  return (
    <div class="folds">
      {shown.map((file, position) => (
        <FileFold key={file.path} file={file} startsOpen={position < openAtFirst} {...props} />
      ))}
      {shown.length < files.length ? (
        <button type="button" class="button quiet" onClick={() => setLimit(limit + MORE_AT_ONCE)}>
          Show {count(Math.min(files.length - shown.length, MORE_AT_ONCE), "more file")}
        </button>
      ) : (
        total > shown.length && <p class="hint">And {count(total - shown.length, "more file")}.</p>
      )}
    </div>
  );
}

export function FileFold({ file, startsOpen = false, ...props }: Shared & { file: ChangedFile; startsOpen?: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  const noted = props.notes?.written.filter(({ path }) => path === file.path).length ?? 0;
  const name = file.path.lastIndexOf("/") + 1;
  const onToggle = ({ currentTarget }: { currentTarget: HTMLDetailsElement }) => {
    // Its heading may have been stuck to the top, far below where it began.
    if (open && !currentTarget.open) currentTarget.scrollIntoView({ block: "nearest" });
    setOpen(currentTarget.open);
  };
  return (
    <details class="tool changed-file" open={open} onToggle={onToggle}>
      <summary>
        <span class="tool-title path">
          {revealed(file.path.slice(0, name))}
          <b>{revealed(file.path.slice(name))}</b>
        </span>
        {noted > 0 && <span class="tag">{count(noted, "note")}</span>}
        {STATUSES[file.status] && <span class="tag">{STATUSES[file.status]}</span>}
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

function FileDiff({ computer, read, mark, file, notes, actions }: Shared & { file: ChangedFile }) {
  // The old text stays until the new has come, so that the reader keeps their place.
  const [{ result, error, of }, setAnswer] = useState<Answer<Diff> & { of?: string }>({});
  const [round, setRound] = useState(0);
  const wanted = file.version || [mark, file.added, file.removed].join();
  const online = computer.online.value;
  useEffect(() => {
    if (!online || (file.version && of === wanted)) return undefined;
    return unlessDropped(read(file), (answer) => setAnswer({ ...answer, of: answer.result && wanted }));
  }, [computer, wanted, mark, online, round]);
  return (
    <div class="tool-body">
      {file.old_path && <p class="hint">It was {revealed(file.old_path)}.</p>}
      {result ? (
        <PatchView path={file.path} patch={result.text} notes={notes} />
      ) : error && online ? (
        <Failure error={error} onRetry={() => setRound(round + 1)} />
      ) : (
        <Waiting computer={computer}>Reading…</Waiting>
      )}
      {result?.shortened && <p class="exact">There is more. Read the rest on {computer.name}.</p>}
      {actions?.(file)}
    </div>
  );
}
