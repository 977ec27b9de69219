import { diffLines } from "../../logic/diff";
import { revealed } from "../../logic/untrusted";

/** Long lines wrap: nothing that a person is asked to approve may lie beyond the edge of the screen. */
export function Diff({ diff }: { diff: string }) {
  return (
    <div class="diff">
      {diffLines(diff).map(({ kind, text }, position) => (
        <div key={position} class={kind}>
          {revealed(text) || " "}
        </div>
      ))}
    </div>
  );
}
