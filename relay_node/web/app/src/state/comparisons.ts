// What isolated forks have done, loaded again whenever one of them may have changed.
import { useEffect, useState } from "preact/hooks";
import { liesIn } from "../logic/sets";
import type { Agent, Comparison } from "../protocol";
import type { Member } from "./members";
import { poll } from "./polling";

const BUSY_POLL_MS = 3_000;
const QUIET_POLL_MS = 30_000;
const MOST_COMPARED = 32;

/** A short turn can begin and end between two renders, so the state alone would miss it. */
const progressOf = ({ id, state, updated_at, worktree }: Agent) => [
  id,
  state === "working" || updated_at,
  state,
  worktree,
];

export function useComparisons(forks: Member[]) {
  const [held, setHeld] = useState<Record<string, { loaded?: Comparison[]; error?: unknown }>>({});
  const [round, setRound] = useState(0);
  const ready = forks.filter(({ agent }) => agent.state !== "starting").slice(-MOST_COMPARED);
  const involved = [...new Set(ready.map(({ computer }) => computer))];
  const nearby = ready.flatMap(({ computer, agent }) => {
    const folders = agent.worktree ? [agent.worktree.path, agent.worktree.source] : [];
    return [agent, ...computer.agents.value.filter(({ cwd }) => folders.some((folder) => liesIn(cwd, folder)))];
  });
  const states = JSON.stringify(nearby.map(progressOf));
  const loaded = involved.flatMap(({ key }) => held[key]?.loaded ?? []);
  const checking = loaded.some(({ checks }) => checks.some(({ outcome }) => outcome === "running"));
  const busy = checking || nearby.some(({ state }) => state === "working");
  useEffect(() => {
    let current = true;
    const stops = involved.map((computer) => {
      const agents = ready.flatMap((each) => (each.computer === computer ? [each.agent.id] : []));
      const note = (answer: object) =>
        current && setHeld((all) => ({ ...all, [computer.key]: { loaded: all[computer.key]?.loaded, ...answer } }));
      const load = () =>
        computer.link.call("worktree.compare", { agents }).then(
          (loaded) => note({ loaded }),
          (error: unknown) => note({ error }),
        );
      return poll(load, busy ? BUSY_POLL_MS : QUIET_POLL_MS, () => computer.online.value);
    });
    return () => {
      current = false;
      for (const stop of stops) stop();
    };
  }, [states, busy, round]);
  // The roster is the fresher of the two about who exists, and in what state.
  const comparisons = forks.flatMap(({ computer, agent }) => {
    const found = loaded.find((each) => each.agent.id === agent.id);
    return found ? [{ ...found, computer, agent }] : [];
  });
  const awaited = involved.flatMap((computer) =>
    held[computer.key]?.loaded ? [] : [{ computer, error: held[computer.key]?.error }],
  );
  return { comparisons, awaited, reload: () => setRound((count) => count + 1) };
}
