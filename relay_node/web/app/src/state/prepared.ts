// Forks that the computer starts while their sheet is open. That is optional, so no failure is shown.
import { useEffect, useRef } from "preact/hooks";
import type { ParamsOf } from "../protocol";
import type { Computer } from "./computer";
import { poll } from "./polling";

const SETTLE_MS = 500;
/** The computer keeps them for three minutes, and asking again brings them up to date. */
const RENEW_MS = 60_000;

/** Asks at once, and again when a choice has changed and then stayed. With no `params`, nothing is to be prepared. */
export function usePrepared<M extends "spawn.prepare" | "fanout.prepare">(
  computer: Computer,
  method: M,
  params: ParamsOf<M> | undefined,
  confirmed: boolean,
): void {
  const latest = useRef({ params, confirmed });
  latest.current = { params, confirmed };
  const choices = JSON.stringify(params, (key, value) => (key === "name" || key === "task" ? undefined : value));
  const asked = useRef(false);
  useEffect(() => {
    if (!choices || confirmed) return undefined;
    let stop = () => {};
    const prepare = async () => {
      asked.current = true;
      if (latest.current.params) await computer.link.callOnce(method, latest.current.params);
    };
    const begin = () => {
      stop = poll(prepare, RENEW_MS, () => computer.commandable.value);
    };
    const timer = setTimeout(begin, asked.current ? SETTLE_MS : 0);
    return () => {
      clearTimeout(timer);
      stop();
    };
  }, [computer, method, choices, confirmed]);
  const source = params?.fork_from;
  useEffect(
    () => () => {
      // What was confirmed goes on although its sheet has closed.
      if (source && asked.current && !latest.current.confirmed)
        computer.link.call("spawn.discard", { fork_from: source }).catch(() => {});
    },
    [computer, source],
  );
}
