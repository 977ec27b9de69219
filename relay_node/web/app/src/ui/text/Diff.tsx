import { diffLines } from "../../logic/diff";
import { revealed } from "../../logic/untrusted";
import { withTilde } from "../../logic/words";

/** Long lines wrap: nothing that a person is asked to approve may lie beyond the edge of the screen. */
export function Diff({ diff, home }: { diff: string; home?: string | null }) {
  return (
    <div class="diff">
      {diffLines(diff).map(({ kind, text }, position) => (
        <div key={position} class={kind}>
          {revealed(kind === "file" ? withTilde(text, home) : text) || " "}
        </div>
      ))}
    </div>
  );
}

export function LineCounts({ added, removed }: { added: number; removed: number }) {
  return (
    <span class="diff-size">
      <ins>+{added}</ins> <del>−{removed}</del>
    </span>
  );
}
