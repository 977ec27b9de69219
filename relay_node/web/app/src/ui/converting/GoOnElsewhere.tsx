// For an agent that is out of quota: one tap forks it into another harness, and has the fork take the work over.
import { useState } from "preact/hooks";
import { harnessLabel } from "../../logic/words";
import type { Agent } from "../../protocol";
import type { Computer } from "../../state/computer";
import { toastFailure } from "../../state/toasts";
import { Sentence } from "../parts/Callout";
import { useSpawn } from "../sheets/useSpawn";
import { QuotaLines } from "../usage/QuotaLines";
import { targetsFor } from "./targets";

const TAKE_OVER = "Your source ran out of quota, so its last request is now yours. Go on from where it stopped.";

export function GoOnElsewhere({ computer, agent }: { computer: Computer; agent: Agent }) {
  const { start, busy, problem } = useSpawn(computer);
  const [chosen, setChosen] = useState<string>();
  const targets = targetsFor(computer, agent.cli);
  if (targets.length === 0 || !computer.commandable.value) return null;
  const goOn = (cli: string) => {
    setChosen(cli);
    start({ fork_from: agent.id, fork_into: cli, task: TAKE_OVER }, [], () => {
      // Or at the reset the source would do the same work, in the same files.
      if (agent.goes_on_at) toastFailure(computer.link.call("agent.go_on", { agent: agent.id, cancel: true }));
    });
  };
  return (
    <>
      <div class="buttons">
        {targets.map((cli) => (
          <button
            key={cli}
            type="button"
            class="button"
            disabled={busy}
            aria-busy={busy && cli === chosen}
            onClick={() => goOn(cli)}
          >
            {busy && cli === chosen && <span class="spinner" />}
            Go on in {harnessLabel(cli)}
          </button>
        ))}
      </div>
      <QuotaLines computer={computer} harnesses={[agent.cli, ...targets]} />
      {problem && (
        <p>
          <Sentence text={`${problem.what} ${problem.next}`} />
        </p>
      )}
    </>
  );
}
