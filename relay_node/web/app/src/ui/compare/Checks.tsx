import { ChevronRight } from "lucide-preact";
import { duration } from "../../logic/words";
import type { CheckRun } from "../../protocol";

/** Worst first. */
const LABELS = { failed: "Failed", timed_out: "Timed out", running: "Running", not_run: "Not run", passed: "Passed" };
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches a terminal's colour codes.
const COLOUR_CODES = /\u001b\[[0-9;]*m/g;

export const worstOf = (checks: CheckRun[]): CheckRun | undefined =>
  Object.keys(LABELS)
    .map((outcome) => checks.find((check) => check.outcome === outcome))
    .find(Boolean);

export function CheckTag({ check }: { check?: CheckRun }) {
  if (!check) return <span class="tag">None</span>;
  const { outcome, stale } = check;
  const tone = stale
    ? ""
    : outcome === "passed"
      ? " good"
      : outcome === "failed" || outcome === "timed_out"
        ? " bad"
        : "";
  return <span class={`tag${tone}`}>{stale ? "Outdated" : LABELS[outcome]}</span>;
}

export function CheckFold({ check }: { check: CheckRun }) {
  const ran = check.outcome !== "not_run" && check.outcome !== "running";
  return (
    <details class="tool">
      <summary>
        <span class="tool-title">{check.name}</span>
        <CheckTag check={check} />
        <ChevronRight class="chevron" size={16} />
      </summary>
      <div class="tool-body">
        <pre class="exact">{check.command}</pre>
        {ran && (
          <pre class="output" tabIndex={0}>
            {check.output?.replace(COLOUR_CODES, "")}
            {`${LABELS[check.outcome]} after ${duration(check.seconds ?? 0)}${check.stale ? ", before the files changed" : ""}.`}
          </pre>
        )}
      </div>
    </details>
  );
}
