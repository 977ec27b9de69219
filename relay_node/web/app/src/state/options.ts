import { useEffect, useState } from "preact/hooks";
import type { AgentOptions } from "../protocol";
import type { Computer } from "./computer";

/** An agent's models and slash commands. Asking wakes a sleeping agent, so it waits until they are `wanted`. */
export function useAgentOptions(computer: Computer, agent: string, wanted: boolean) {
  const [answer, setAnswer] = useState<{ options?: AgentOptions; error?: unknown }>({});
  const ask = wanted && computer.online.value && !answer.options;
  useEffect(() => {
    if (!ask) return;
    computer.link.call("agent.options", { agent }).then(
      (options) => setAnswer({ options }),
      (error: unknown) => setAnswer({ error }),
    );
  }, [computer, agent, ask]);
  return answer;
}
