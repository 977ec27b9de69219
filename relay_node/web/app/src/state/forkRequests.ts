// Allowing an agent's request for forks. Its node makes those that stay, and this device carries the others.
import { isAbove } from "../logic/words";
import type { ForkRequest, Held, Progress, RequestedFork } from "../protocol";
import { RelayError } from "../protocol/errors";
import type { Computer } from "./computer";
import { computers } from "./computers";
import { forkTo } from "./travel";

interface Carrying {
  confirm(held: Held): Promise<boolean>;
  onProgress(progress: Progress): void;
}

export const waits = ({ made, settled }: RequestedFork) => !made && !settled;

export const computerCalled = (name: string) =>
  computers.value.find((each) => each.commandable.value && each.name.toLowerCase() === name.toLowerCase());

export const requestOn = async (home: Computer, id: string) =>
  (await home.link.call("fork_request.list", {})).find((one) => one.id === id);

/** A fork that fails does not hold up the rest. The first failure to carry one is thrown at the end. */
export async function allowRequest(home: Computer, id: string, carrying: Carrying): Promise<ForkRequest> {
  const allowed = await home.link.call("fork_request.answer", { id, decision: "allow" });
  const failures: unknown[] = [];
  for (const [number, fork] of allowed.forks.entries())
    if (fork.computer && waits(fork)) await carry(home, id, number, carrying).catch((error) => failures.push(error));
  if (failures.length > 0) throw failures[0];
  return allowed;
}

/** It goes by the request as it now is, since another device may answer it, or lower its agent's level, meanwhile. */
async function carry(home: Computer, id: string, number: number, { confirm, onProgress }: Carrying): Promise<void> {
  const request = await requestOn(home, id);
  const fork = request?.forks[number];
  const there = fork?.computer && waits(fork) && computerCalled(fork.computer);
  if (!request || !there) return;
  const { ceiling } = there;
  const params = {
    fork_from: request.agent_id,
    fork_into: fork.harness,
    task: fork.task,
    model: fork.model,
    effort: fork.effort,
    permissions: isAbove(request.permissions, ceiling) ? ceiling : request.permissions,
    request_id: `fork-request/${id}/far-${number + 1}`,
  };
  const confirmIfUnchanged = async (held: Held) => {
    if (!(await confirm(held))) return false;
    const now = await requestOn(home, id);
    if (now?.permissions === request.permissions && !now.forks[number]?.settled) return true;
    throw new RelayError("spawn_failed", `The request has changed, so nothing was started on ${there.name}.`);
  };
  const fanout = request.fanout ?? undefined;
  const options = { fanout, number: fanout ? number + 1 : undefined, confirm: confirmIfUnchanged, onProgress };
  const { id: madeId, name, node, message_id, permissions } = await forkTo(home, there, params, options);
  const made = { id: madeId, name, node, message_id: message_id ?? "", permissions };
  await home.link.call("fork_request.report", { id, fork: number, made });
}
