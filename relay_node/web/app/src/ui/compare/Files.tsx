import type { Diff, DiffParams, FileChange } from "../../protocol";
import type { Computer } from "../../state/computer";
import { FileList } from "../review/FileList";

const SHOWN_AT_FIRST = 8;

interface Props {
  computer: Computer;
  agent: string;
  /** Without it, what the fork has changed since its fork point. */
  of?: DiffParams["of"];
  /** `file_count` may be more than are listed. An older node gives no `mark`. */
  changes: { files: FileChange[]; file_count: number; mark?: string | null };
  /** For changes that are not a fork's. */
  read?(path: string): Promise<Diff>;
}

/** Each opens to its diff, which follows `changes`. */
export function Files({ computer, agent, of, changes: { files, file_count, mark }, read }: Props) {
  return (
    <FileList
      computer={computer}
      files={files}
      total={file_count}
      mark={mark}
      shownAtFirst={SHOWN_AT_FIRST}
      read={({ path }) =>
        read?.(path) ?? computer.link.call("worktree.diff", { agent, path, of: mark ? of : undefined })
      }
    />
  );
}
