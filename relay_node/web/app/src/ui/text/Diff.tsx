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
