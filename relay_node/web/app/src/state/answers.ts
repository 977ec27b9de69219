import { useEffect, useState } from "preact/hooks";
import type { MethodName, ParamsOf, ResultOf } from "../protocol";
import type { Computer } from "./computer";

export interface Answer<T> {
  result?: T;
  error?: unknown;
}

const retries = new WeakMap<object, () => void>();

/** How to ask again, if `error` is that of a `useAnswer`. */
export const retryAfter = (error: unknown) => retries.get(error as object);

/** For an effect to return: once that is cleaned up, the answer is no longer taken. */
export function unlessDropped<T>(request: Promise<T>, take: (answer: Answer<T>) => unknown): () => void {
  let current = true;
  request.then(
    (result) => current && take({ result }),
    (error: unknown) => current && take({ error }),
  );
  return () => {
    current = false;
  };
}

/** Asks once, as soon as it is `wanted` and the computer is online. After a failure, it asks again on reconnecting. */
export function useAnswer<M extends MethodName>(
  computer: Computer,
  method: M,
  params: ParamsOf<M>,
  wanted = true,
): Answer<ResultOf<M>> & { askAgain(): void } {
  const [round, setRound] = useState(0);
  const question = JSON.stringify([computer.key, method, params, round]);
  const [held, setHeld] = useState<Answer<ResultOf<M>> & { question?: string }>({});
  const answer = held.question === question ? held : {};
  const ask = wanted && computer.online.value && answer.result === undefined;
  useEffect(() => {
    if (!ask) return undefined;
    return unlessDropped(computer.link.call(method, params), (outcome) => setHeld({ question, ...outcome }));
  }, [question, ask]);
  const askAgain = () => setRound((last) => last + 1);
  if (answer.error instanceof Error) retries.set(answer.error, askAgain);
  return { ...answer, askAgain };
}
