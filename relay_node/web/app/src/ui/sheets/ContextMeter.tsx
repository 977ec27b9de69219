import { roughly } from "../../logic/words";
import type { SourceDetails } from "../../protocol";
import type { Answer } from "../../state/answers";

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
  return (
    <div class="context">
      <p>
        <span>Context</span> <span>{fullness()}</span>
      </p>
      <div class={(percent ?? 0) >= CROWDED_PERCENT ? "meter crowded" : "meter"} aria-hidden="true">
        {percent !== undefined && <i style={{ width: `${percent}%` }} />}
      </div>
    </div>
  );
}
