// Work that the computer can start while the person is still typing. All of it is optional, so no failure is shown.
import { useEffect, useRef } from "preact/hooks";
import type { Subject } from "../logic/subjects";
import type { SpawnParams } from "../protocol";
import type { Computer } from "./computer";

const SETTLE_MS = 500;

/** Starts a fork's harness at once, and again when a choice has changed and then stayed. */
export function usePreparedFork(computer: Computer, params: SpawnParams, wanted: boolean): void {
  const latest = useRef(params);
  latest.current = params;
  const choices = JSON.stringify({ ...params, name: undefined, task: undefined });
  const asked = useRef<string | undefined>(undefined);
  // A worktree or a role changes the folders that the harness is started with.
  const able = wanted && !params.worktree && params.role === undefined && computer.commandable.value;
  useEffect(() => {
    if (!able || asked.current === choices) return undefined;
    const prepare = () => {
      asked.current = choices;
      computer.link.call("spawn.prepare", latest.current).catch(() => {});
    };
    const timer = setTimeout(prepare, asked.current ? SETTLE_MS : 0);
    return () => clearTimeout(timer);
  }, [computer, choices, able]);
}

/** Gives what to call at each keystroke. It wakes the agent once for each time that it has fallen asleep. */
export function useWaking(computer: Computer, { id, state }: Subject): () => void {
  const asked = useRef(false);
  if (state !== "asleep" && state !== "starting") asked.current = false;
  return () => {
    if (state !== "asleep" || asked.current || !computer.commandable.peek()) return;
    asked.current = true;
    computer.link.call("agent.wake", { agent: id }).catch(() => {});
  };
}
