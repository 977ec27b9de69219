import { roughly } from "../../logic/words";
import type { SourceDetails } from "../../protocol";
import type { Answer } from "../../state/answers";
import { Meter } from "../parts/Meter";

const CROWDED_PERCENT = 75;

/** It is as tall before the answer as after it, so that nothing moves under a thumb. */
export function ContextMeter({ details: { result, error } }: { details: Answer<SourceDetails> }) {
  const { context_tokens: tokens = null, context_window: capacity = null } = result ?? {};
  const percent = tokens !== null && capacity ? Math.min(100, Math.round((100 * tokens) / capacity)) : undefined;
  const fullness = () => {
    if (tokens === null) return result || error ? "Not known" : "Measuring…";
    if (!capacity) return `${roughly(tokens)} tokens`;
    return `${percent}% full · ${roughly(tokens)} of ${roughly(capacity)} tokens`;
  };
  return <Meter label="Context" reading={fullness()} percent={percent} crowded={(percent ?? 0) >= CROWDED_PERCENT} />;
}
