// What isolated forks have done, loaded again whenever one of them may have changed.
import { useEffect, useState } from "preact/hooks";
import type { Agent, Comparison } from "../protocol";
import type { Computer } from "./computer";
import { poll } from "./polling";

const BUSY_POLL_MS = 3_000;
const QUIET_POLL_MS = 30_000;
const MOST_COMPARED = 32;

export function useComparisons(computer: Computer, forks: Agent[]) {
  const [held, setHeld] = useState<{ loaded?: Comparison[]; error?: unknown }>({});
  const [round, setRound] = useState(0);
  const ready = forks.filter(({ state }) => state !== "starting").slice(-MOST_COMPARED);
  const states = ready.map(({ id, state }) => `${id} ${state}`).join();
  const checking = held.loaded?.some(({ checks }) => checks.some(({ outcome }) => outcome === "running"));
  const busy = checking || ready.some(({ state }) => state === "working");
  useEffect(() => {
    let current = true;
    const load = () =>
      computer.link.call("worktree.compare", { agents: ready.map(({ id }) => id) }).then(
        (loaded) => current && setHeld({ loaded }),
        (error: unknown) => current && setHeld(({ loaded }) => ({ loaded, error })),
      );
    const stop = poll(load, busy ? BUSY_POLL_MS : QUIET_POLL_MS, () => ready.length > 0 && computer.online.value);
    return () => {
      current = false;
      stop();
    };
  }, [computer, states, busy, round]);
  // The roster is the fresher of the two about who exists, and in what state.
  const comparisons = held.loaded?.flatMap((each) => {
    const agent = forks.find(({ id }) => id === each.agent.id);
    return agent ? [{ ...each, agent }] : [];
  });
  return { comparisons, error: held.error, reload: () => setRound((count) => count + 1) };
}
