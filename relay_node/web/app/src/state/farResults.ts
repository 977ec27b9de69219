// Nodes do not talk to each other. So when an agent has asked for a fork on another computer, a device takes that
// fork's result back to it.
import { computed } from "@preact/signals";
import { isBusy } from "../logic/subjects";
import type { MadeFork, TurnResult } from "../protocol";
import type { Computer } from "./computer";
import { computers } from "./computers";
import { poll } from "./polling";

const POLL_MS = 3_000;
const REMOVED: TurnResult = { outcome: "failed", reply: "", problem: "It was removed, or its task was dropped." };

export function startBringingResults(): void {
  const due = () =>
    computers.value.filter(
      ({ commandable, agents }) =>
        commandable.value && agents.value.some((agent) => agent.fork_requests?.some(({ waits }) => !waits)),
    );
  const isAnyDue = computed(() => due().length > 0);
  poll(
    async () => void (await Promise.all(due().map(bringResultsTo))),
    POLL_MS,
    () => isAnyDue.value,
  );
}

async function bringResultsTo(home: Computer): Promise<void> {
  for (const { id, forks } of await home.link.call("fork_request.list", {}))
    for (const [fork, { computer, made, settled }] of forks.entries()) {
      const result = computer && made && !settled && (await resultOf(made));
      if (result) await home.link.call("fork_request.report", { id, fork, result });
    }
}

async function resultOf({ id, node, message_id }: MadeFork): Promise<TurnResult | undefined> {
  const there = computers.value.filter(({ name }) => name === node);
  if (there.length === 0 || !there.every(({ commandable }) => commandable.value)) return undefined;
  for (const { link } of there) {
    const agent = (await link.call("agent.list", {})).find((each) => each.id === id);
    if (!agent) continue;
    const isUnfinished = agent.unsent || agent.state === "starting" || isBusy(agent);
    return isUnfinished ? undefined : link.call("agent.wait", { agent: id, message_id });
  }
  return REMOVED;
}
