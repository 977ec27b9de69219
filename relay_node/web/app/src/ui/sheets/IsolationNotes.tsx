import { withTilde } from "../../logic/words";
import type { Isolation } from "../../protocol";
import type { Computer } from "../../state/computer";
import { Callout, Sentence } from "../parts/Callout";

interface Props {
  computer: Computer;
  isolation?: Isolation;
  /** Whether the fork starts from an earlier point of the conversation. */
  earlier: boolean;
}

/** What a copy of the files would hold, or why there can be none. */
export function IsolationNotes({ computer, isolation, earlier }: Props) {
  if (!isolation) return null;
  const { problem, has_checkpoint, setup } = isolation;
  if (problem)
    return (
      <Callout tone="error">
        <Sentence text={withTilde(problem, computer.description.value.user_home)} />
      </Callout>
    );
  if (earlier && !has_checkpoint)
    return <Callout tone="warning">There is no checkpoint from that point, so the files are today's.</Callout>;
  return (
    <p class="hint">
      The files are copied as they {earlier ? "were before that message" : "are now"}, less those that git ignores.
      {setup && <Sentence text={` Then \`${setup}\` runs.`} />}
    </p>
  );
}
