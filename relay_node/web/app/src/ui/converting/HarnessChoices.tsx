import { harnessLabel } from "../../logic/words";
import type { SpawnParams } from "../../protocol";
import { hasCode } from "../../protocol/errors";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { Callout, Sentence } from "../parts/Callout";
import { Choices, MOST_SEGMENTS } from "../parts/Choices";
import { Waiting } from "../parts/Waiting";
import { QuotaLines } from "../usage/QuotaLines";
import { targetsFor } from "./targets";

const NEEDS_A_LOOK = ["retold", "history_shortened", "history_incomplete", "restriction_not_carried"];
/** The source's computer cannot look ahead for a harness that only the other one has. */
const UNMEASURED =
  "Tool calls and their results become text, and thinking is left out. The fork says if more had to give way.";

interface Props {
  /** The one that the fork will run on. */
  computer: Computer;
  /** The source's harness. */
  cli: string;
  into: string | undefined;
  onChoose(into: string | undefined): void;
}

export function HarnessChoices({ computer, cli, into, onChoose }: Props) {
  // One that was chosen for another computer stays in view, so that it can be changed.
  const targets = [...new Set([...targetsFor(computer, cli), ...(into ? [into] : [])])];
  if (targets.length === 0) return null;
  return (
    <div>
      <Choices
        legend="Harness"
        segmented={targets.length < MOST_SEGMENTS}
        options={[cli, ...targets].map((each) => ({ value: each, label: harnessLabel(each) }))}
        chosen={[into ?? cli]}
        onChoose={(each) => onChoose(each === cli ? undefined : each)}
      />
      <QuotaLines computer={computer} harnesses={[cli, ...targets]} />
    </div>
  );
}

/** What a converted fork would lose, in the computer's own words. */
export function ConversionNotes({ computer, params, far }: { computer: Computer; params: SpawnParams; far: boolean }) {
  const { fork_from, fork_branch, fork_before, fork_into, model } = params;
  const { result, error } = useAnswer(computer, "spawn.preview", {
    fork_from,
    fork_branch,
    fork_before,
    fork_into,
    model,
  });
  if (far && hasCode(error, "spawn_fork_unsupported")) return <Callout tone="info">{UNMEASURED}</Callout>;
  if (!result)
    return (
      <Waiting computer={computer} error={error}>
        Looking at what can come along…
      </Waiting>
    );
  const losses = result.warnings.filter(({ code }) => NEEDS_A_LOOK.includes(code));
  return (
    <Callout tone={losses.length > 0 ? "warning" : "info"}>
      {[...result.warnings.filter(({ code }) => code === "converted"), ...losses].map(({ message }) => (
        <p key={message}>
          <Sentence text={message} />
        </p>
      ))}
    </Callout>
  );
}
