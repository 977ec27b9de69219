// What is left of each harness's quota, for wherever one is chosen.
import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { percentLeft, tightest, windowWords } from "../../logic/quota";
import { harnessLabel } from "../../logic/words";
import type { Quota } from "../../protocol";
import type { Computer } from "../../state/computer";
import { now } from "../../state/device";
import "./usage.css";

/** Asking starts each harness, which must not slow down a fork that is being prepared. */
const ASK_AFTER_MS = 2_000;
const LOW_PERCENT = 10;

/** By computer, the last that was heard, so that a sheet does not grow under a thumb each time it opens. */
const known = signal<Record<string, Quota[]>>({});

export function useQuotas(computer: Computer, askAfterMs = ASK_AFTER_MS): Quota[] {
  const able = computer.commandable.value;
  useEffect(() => {
    if (!able) return undefined;
    const load = (ask: boolean) =>
      computer.link.call("quota.list", { ask }).then(
        (quotas) => {
          known.value = { ...known.value, [computer.key]: quotas };
        },
        () => {}, // An older node does not know, and the choice works without it.
      );
    load(false);
    const timer = setTimeout(() => load(true), askAfterMs);
    return () => clearTimeout(timer);
  }, [computer, able, askAfterMs]);
  return (computer.owned.value && known.value[computer.key]) || [];
}

export function QuotaLines({ computer, harnesses }: { computer: Computer; harnesses: string[] }) {
  const quotas = useQuotas(computer);
  const lines = harnesses.flatMap((cli) => {
    const window = tightest(quotas, cli, now.value);
    return window ? (
      <small key={cli} class={(percentLeft(window) ?? 100) <= LOW_PERCENT ? "caution" : undefined}>
        {harnessLabel(cli)}: {windowWords(window)}
      </small>
    ) : (
      []
    );
  });
  return lines.length > 0 ? <div class="quota-lines">{lines}</div> : null;
}
