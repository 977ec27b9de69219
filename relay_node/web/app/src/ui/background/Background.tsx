// What an agent has going on besides its turn: its commands, each with its ports and a Stop, and the harness's own work.
import { useEffect, useState } from "preact/hooks";
import { isBusy } from "../../logic/subjects";
import { revealed } from "../../logic/untrusted";
import type { Agent, RunningCommand } from "../../protocol";
import { reasonOf } from "../../protocol/errors";
import type { Computer } from "../../state/computer";
import { poll } from "../../state/polling";
import { Callout } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { useAction } from "../parts/useAction";
import "./background.css";

const LOOK_MS = 4_000;

export function Background({ computer, agent }: { computer: Computer; agent: Agent }) {
  const [commands, forget] = useCommands(computer, agent);
  const others = (agent.background ?? []).filter(
    (work) => !commands.some(({ command }) => command.startsWith(work.replace(/…$/, ""))),
  );
  if (commands.length + others.length === 0) return null;
  return (
    <Callout tone="info">
      <strong>In the background</strong>
      {others.map((work) => (
        <p key={work} dir="auto">
          {work}
        </p>
      ))}
      {commands.map((command) => (
        <Command key={command.id} computer={computer} command={command} onEnded={() => forget(command.id)} />
      ))}
      {agent.terminal && <small>What a terminal has left running with “&” is not listed.</small>}
    </Callout>
  );
}

/** No event tells of processes, so it looks: once on each change of the agent's, and on while any could be running. */
function useCommands(computer: Computer, agent: Agent): [RunningCommand[], (id: string) => void] {
  const [seen, setSeen] = useState<{ now: RunningCommand[]; before: RunningCommand[] }>({ now: [], before: [] });
  const state = agent.terminal?.state ?? agent.state;
  const busy = isBusy({ state });
  const isAwake = busy || state === "idle" || state === "failed" || state === "out_of_quota";
  useEffect(() => {
    if (!isAwake) return setSeen({ now: [], before: [] });
    let current = true;
    let mayRun = true;
    const look = async () => {
      const now = mayRun && (await computer.link.callIfKnown("command.list", { agent: agent.id }, false as const));
      if (now === false || !current) return;
      mayRun = now !== undefined && (busy || now.length > 0);
      setSeen((last) => ({ now: now ?? [], before: last.now }));
    };
    const stop = poll(look, LOOK_MS, () => {
      mayRun = true;
      return computer.commandable.value;
    });
    return () => {
      current = false;
      stop();
    };
  }, [computer, agent.id, state, agent.updated_at, agent.background?.join()]);
  // A turn's ordinary commands come and go.
  const lasts = ({ id, ports }: RunningCommand) =>
    !busy || ports.length > 0 || seen.before.some((each) => each.id === id);
  const forget = (id: string) => setSeen((last) => ({ ...last, now: last.now.filter((each) => each.id !== id) }));
  return [seen.now.filter(lasts), forget];
}

function Command({ computer, command, onEnded }: { computer: Computer; command: RunningCommand; onEnded(): void }) {
  const { busy, error, run } = useAction();
  const stop = () =>
    run(async () => {
      await computer.link.call("command.stop", { agent: command.agent_id, id: command.id }).catch((failure) => {
        if (reasonOf(failure) !== "ended") throw failure;
      });
      onEnded();
    });
  const words = revealed(command.command);
  return (
    <>
      <div class="running">
        <div>
          <code title={words}>{words}</code>
          {command.ports.length > 0 && (
            <small>
              {command.ports
                .map(({ port, local }) => `Port ${port}${local ? "" : ", open to the network"}`)
                .join(" · ")}
            </small>
          )}
        </div>
        <button
          type="button"
          class="button quiet dangerous"
          aria-label={`Stop ${words}`}
          aria-busy={busy}
          disabled={!computer.online.value}
          onClick={stop}
        >
          {busy ? <span class="spinner" /> : "Stop"}
        </button>
      </div>
      <Failure error={error} />
    </>
  );
}
