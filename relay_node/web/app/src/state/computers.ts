// The paired computers: adding one, forgetting one, and waking them all when the phone wakes.

import { signal } from "@preact/signals";
import { isSourceOf, type Subject } from "../logic/subjects";
import type { Agent } from "../protocol";
import { Connection } from "../protocol/connection";
import { hasCode, RelayError } from "../protocol/errors";
import type { PairingLink } from "../protocol/links";
import { Computer, type Pairing, type ShutOut } from "./computer";
import { deviceName, visible } from "./device";
import { dropHoldings } from "./holdings";
import { deviceKey, load, loadAll, save } from "./storage";

export const computers = signal<Computer[]>([]);

export const computerWith = (key: string): Computer | undefined => computers.value.find((each) => each.key === key);

export const everyAgent = (): Agent[] => computers.value.flatMap(({ agents }) => agents.value);

export const computerOf = (agentId: string): Computer | undefined =>
  computers.value.find(({ agents }) => agents.value.some(({ id }) => id === agentId));

/** Another tab may have paired it a moment ago. */
export const isPairedInAnyTab = (key: string): boolean => load(`pairing:${key}`) !== undefined;

/** The other installations on the same machine. Never by name, which two laptops can share. */
export function siblingsOf(computer: Computer): Computer[] {
  const machine = computer.description.value.machine_id;
  return computers.value.filter((other) => other !== computer && other.description.value.machine_id === machine);
}

/** Installations on one machine see the same terminals. Each is listed once, under the one that shares it or else the first. */
function subjectsOn(computer: Computer): Subject[] {
  const comesFirst = (sibling: Computer) => computers.value.indexOf(sibling) < computers.value.indexOf(computer);
  const isOwn = ({ agent, live }: Subject) => Boolean(agent ?? live);
  const elsewhere = siblingsOf(computer)
    .filter((sibling) => sibling.online.value)
    .flatMap((sibling) => sibling.subjects.value.filter((subject) => isOwn(subject) || comesFirst(sibling)));
  const taken = new Set(elsewhere.map((subject) => subject.sessionId));
  return computer.subjects.value.filter((subject) => isOwn(subject) || !taken.has(subject.sessionId));
}

/** A fork on another computer is shown under its source too. A group is of one computer. */
export function subjectsToList(computer: Computer): Subject[] {
  const own = subjectsOn(computer);
  const carried = computers.value
    .flatMap((other) => (other === computer ? [] : other.subjects.value))
    .filter((fork) => fork.origin?.node && !fork.agent?.group)
    .filter((fork) => own.some((source) => !source.agent?.group && isSourceOf(source, fork)));
  return [...own, ...carried];
}

/** Each once, with the computer that can take its answer. */
export const waitingForPerson = (): { computer: Computer; subject: Subject }[] =>
  computers.value
    .filter(({ online }) => online.value)
    .flatMap((computer) =>
      subjectsOn(computer)
        .filter(({ state, awaited }) => state === "needs_you" && !awaited)
        .map((subject) => ({ computer, subject })),
    );

export function startComputers(): void {
  const nudgeAll = (event?: Event) => {
    for (const computer of computers.peek()) computer.link.nudge(event?.type !== "offline");
  };
  matchStorage();
  addEventListener("storage", ({ key }) => (key === null || /pairing:|shut-out:/.test(key)) && matchStorage()); // Another tab's doing.
  addEventListener("online", nudgeAll);
  addEventListener("offline", nudgeAll);
  visible.subscribe((isVisible) => isVisible && nudgeAll());
}

/**
 * Spends a link. It is safe to try again: the node knows the key that spent it.
 * Unless `mayDemote`, a link that would make this owner a viewer is `needs_confirmation`, and stays unspent.
 */
export async function pair(link: PairingLink, mayDemote: boolean): Promise<void> {
  try {
    await spend(link, !mayDemote);
  } catch (error) {
    if (mayDemote || !hasCode(error, "invalid_input")) throw error;
    // An older node, which cannot say what a link gives without spending it.
    const known = computerWith(link.key);
    if (known?.owned.value && !known.shutOut.value)
      throw new RelayError("needs_confirmation", "The link may be a viewer's.");
    await spend(link, false);
  }
}

async function spend({ relay, key, token }: PairingLink, keepOwner: boolean): Promise<void> {
  if (location.protocol === "https:" && relay.startsWith("http:")) {
    throw new RelayError("unavailable", "An app on https cannot reach a computer on plain http.");
  }
  const connection = new Connection({ relay, key, token }, deviceKey());
  try {
    await connection.opened;
    const params = {
      token,
      name: computerWith(key)?.caller.value.name ?? deviceName(),
      keep_owner: keepOwner || undefined,
    };
    const { id, name, role } = await connection.call("device.pair", params);
    const description = await connection.call("node.describe", {});
    const pairing: Pairing = { relay, key, description, caller: { id, name, role }, pairedAt: Date.now() / 1000 };
    save(`pairing:${key}`, pairing);
  } finally {
    connection.close();
  }
  const known = computerWith(key);
  matchStorage();
  known?.link.reconnect(); // Its relay or this device's role may have changed.
  navigator.storage?.persist?.().catch(() => {}); // Asks the browser not to evict the key when space runs low.
}

/** Deletes the pairing, and all else that was kept about the computer. */
export function forget(computer: Computer): void {
  computer.stop();
  save(`pairing:${computer.key}`, undefined);
  save(`shut-out:${computer.key}`, undefined);
  dropHoldings(computer.key);
  matchStorage();
}

function matchStorage(): void {
  const pairings = loadAll<Pairing>("pairing:").sort((first, second) => first.pairedAt - second.pairedAt);
  const before = computers.peek();
  const after = pairings.map((pairing) => {
    const computer = before.find(({ key }) => key === pairing.key) ?? new Computer(pairing).start();
    computer.link.address = pairing;
    const shutOut = load<ShutOut>(`shut-out:${pairing.key}`);
    if (shutOut && !computer.online.peek()) computer.beShutOut(shutOut);
    return computer;
  });
  for (const computer of before) if (!after.includes(computer)) computer.stop();
  computers.value = after;
}
