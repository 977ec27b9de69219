import type { Isolation } from "../../protocol";
import type { Computer } from "../../state/computer";
import { type FirstStep, IgnoredOffer } from "../ignored/IgnoredOffer";
import { Callout, Sentence } from "../parts/Callout";

interface Props {
  computer: Computer;
  isolation?: Isolation;
  /** Whether the fork starts from an earlier point of the conversation. */
  earlier: boolean;
  source: string;
  first: FirstStep;
}

/** What a copy of the files would hold, or why there can be none. */
export function IsolationNotes({ computer, isolation, earlier, source, first }: Props) {
  if (!isolation) return null;
  const { problem, has_checkpoint, setup } = isolation;
  if (problem)
    return (
      <Callout tone="error">
        <Sentence text={computer.shortPath(problem)} />
      </Callout>
    );
  return (
    <>
      <IgnoredOffer key={source} computer={computer} source={source} first={first} />
      {earlier && !has_checkpoint ? (
        <Callout tone="warning">There is no checkpoint from that point, so the files are today's.</Callout>
      ) : (
        <p class="hint">
          The files are copied as they {earlier ? "were before that message" : "are now"}.
          {setup && <Sentence text={` Then \`${setup}\` runs.`} />}
        </p>
      )}
    </>
  );
}
