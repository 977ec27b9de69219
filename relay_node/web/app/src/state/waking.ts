// An agent is woken while the person is still typing. That is optional, so no failure is shown.
import { useRef } from "preact/hooks";
import type { Subject } from "../logic/subjects";
import type { Computer } from "./computer";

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
