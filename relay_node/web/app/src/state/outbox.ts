// Messages on their way. Each is stored before it is sent and keeps its `request_id`, so it arrives exactly once.
// Every tab sends, so the store is the truth, and `outbox` only shows it.

import { effect, signal } from "@preact/signals";
import { createStore, promisifyRequest, set, values } from "idb-keyval";
import { failureSentence } from "../logic/problems";
import { conversationHash } from "../logic/routes";
import type { Attachment, Image, Sent } from "../protocol";
import { isStopping, isUnanswered, reasonOf } from "../protocol/errors";
import type { Computer } from "./computer";
import { computers, computerWith, isPairedInAnyTab } from "./computers";
import { beforeRepeating } from "./link";
import { readdress, route } from "./navigation";
import { isStale, newRequestId } from "./storage";

export interface Outgoing {
  id: string;
  computer: string;
  agent: string;
  text: string;
  images: Image[];
  attachments?: Attachment[];
  /** Its place in line. */
  askedAt: number;
  retriedAt?: number;
  /** Once it has left, it may have arrived, and can no longer be taken back. */
  left: boolean;
  /** Why it was not sent. It then waits for the person, and so do later messages to that agent. */
  problem?: string;
  /** Whether the problem is that a terminal has the conversation. */
  held?: boolean;
  /** Whether the node was stopping when it was last tried. */
  deferred?: boolean;
  /** For a terminal: the last message on screen when it was written, or "" if there was none. */
  after?: string;
  /** A terminal has it under this id, for this `conversation`. It stays here until it has been seen there. */
  sentAs?: string;
  conversation?: string | null;
  /** Whether that terminal came to rest without saving it. */
  missed?: boolean;
}

export const outbox = signal<Outgoing[]>([]);

// IndexedDB, since screenshots would not fit in localStorage.
const store = createStore("relay-node-outbox", "messages");
const otherTabs = new BroadcastChannel("relay-node-outbox");
/** Messages whose files are on their way. Only those to the same agent wait for them. */
const uploading = signal<Outgoing[]>([]);
const draining = new WeakSet<Computer>();

export async function startOutbox(): Promise<void> {
  otherTabs.onmessage = reload;
  await reload();
  effect(() => {
    for (const { id, computer: key, sentAs, missed, askedAt, retriedAt = askedAt } of outbox.value) {
      const computer = computerWith(key);
      const unpaired = computer ? computer.shutOut.value === "revoked" : !isPairedInAnyTab(key);
      if (unpaired || (sentAs && !missed && isStale(retriedAt))) amend(id, () => undefined);
    }
    for (const computer of computers.value) if (computer.link.connected.value && nextFor(computer)) drain(computer);
  });
}

/** Resolves once the message is stored, which is when its draft may go. */
export async function send(
  computer: Computer,
  agent: string,
  text: string,
  images: Image[],
  after?: string,
  attachments?: Attachment[],
): Promise<void> {
  const id = newRequestId();
  const askedAt = Math.max(Date.now(), (outbox.value.at(-1)?.askedAt ?? 0) + 1); // A clock can be put back.
  await set(
    id,
    { id, computer: computer.key, agent, text, images, attachments, askedAt, after, left: false } satisfies Outgoing,
    store,
  );
  await changed();
}

export async function retry({ id }: Outgoing, changes?: Partial<Outgoing>): Promise<void> {
  await amend(id, (message) => ({ ...message, problem: undefined, held: false, retriedAt: Date.now(), ...changes }));
}

/** Gives a refused message to another agent. A refusal leaves its `request_id` unspent. */
export const redirect = (message: Outgoing, computer: string, agent: string): Promise<void> =>
  retry(message, { computer, agent, after: undefined, left: false });

/** Its terminal has it no longer. A later one with the same words cannot be the message `savedAs` too. */
export async function settle({ id, computer, agent, text }: Outgoing, savedAs?: string): Promise<void> {
  const alike = outbox.value.filter(
    (other) => other.computer === computer && other.agent === agent && other.text === text,
  );
  for (const other of savedAs ? alike : [])
    if (other.id !== id) await amend(other.id, (stored) => ({ ...stored, after: savedAs }));
  await amend(id, () => undefined);
}

export const markMissed = ({ id }: Outgoing) => amend(id, (message) => ({ ...message, missed: true }));

/** As a new message, since a terminal takes each id once. */
export async function sendAgain(computer: Computer, message: Outgoing): Promise<void> {
  const { id, agent, text, images, after, attachments } = message;
  await send(computer, computer.subject(agent)?.id ?? agent, text, images, after, attachments);
  await amend(id, () => undefined);
}

export const canDiscard = ({ problem, missed, left }: Outgoing): boolean => Boolean(problem || missed) || !left;

export async function discard({ id }: Outgoing): Promise<void> {
  const kept = await amend(id, (message) => (canDiscard(message) ? undefined : message));
  if (kept) throw new Error("That message has just left, so it cannot be taken back.");
}

/** Also what was written to it under an earlier id. */
export const outgoingTo = (computer: Computer, id: string): Outgoing[] =>
  outbox.value.filter(
    ({ computer: key, agent }) => key === computer.key && (computer.subject(agent)?.id ?? agent) === id,
  );

/** Whether an earlier message to its agent waits for the person. */
export const isHeldUp = ({ computer, agent, askedAt }: Outgoing): boolean =>
  outbox.value.some(
    (other) => other.problem && other.computer === computer && other.agent === agent && other.askedAt < askedAt,
  );

export const storedOutgoing = (): Promise<Outgoing[]> => values<Outgoing>(store);

async function reload(): Promise<void> {
  outbox.value = (await storedOutgoing()).sort((first, second) => first.askedAt - second.askedAt);
}

function changed(): Promise<void> {
  otherTabs.postMessage(null);
  return reload();
}

/** Replaces or deletes a message in one transaction, and returns what is left. One that has gone stays gone. */
async function amend(id: string, how: (stored: Outgoing) => Outgoing | undefined): Promise<Outgoing | undefined> {
  let amended: Outgoing | undefined;
  await store("readwrite", (messages) => {
    const reading = messages.get(id);
    reading.onsuccess = () => {
      amended = reading.result && how(reading.result);
      if (amended) messages.put(amended, id);
      else messages.delete(id);
    };
    return promisifyRequest(messages.transaction);
  });
  await changed();
  return amended;
}

const waitsForFiles = ({ computer, agent, askedAt }: Outgoing): boolean =>
  uploading.value.some((other) => other.computer === computer && other.agent === agent && other.askedAt <= askedAt);

async function uploadFilesOf(computer: Computer, message: Outgoing): Promise<void> {
  uploading.value = [...uploading.value, message];
  try {
    await amend(message.id, (stored) => ({ ...stored, left: false }));
    await (await import("./attachments")).uploadAll(computer, message.attachments);
  } catch (error) {
    await amend(message.id, (stored) => ({ ...stored, problem: failureSentence(error) }));
  } finally {
    uploading.value = uploading.value.filter((other) => other !== message);
  }
}

function nextFor(computer: Computer): Outgoing | undefined {
  const isDue = (message: Outgoing) =>
    !message.problem &&
    !message.sentAs &&
    !isHeldUp(message) &&
    !waitsForFiles(message) &&
    !computer.subject(message.agent)?.awaited;
  return outbox.value.find((message) => message.computer === computer.key && isDue(message));
}

/** One at a time, so that messages arrive in the order in which they were written. */
async function drain(computer: Computer): Promise<void> {
  if (draining.has(computer)) return;
  draining.add(computer);
  try {
    for (let next = nextFor(computer); next && computer.link.connected.value; next = nextFor(computer))
      await deliver(computer, next.id);
  } finally {
    draining.delete(computer);
  }
}

function leaving(message: Outgoing): Outgoing {
  if (message.problem || message.sentAs) return message;
  const stale = isStale(message.retriedAt ?? message.askedAt);
  return stale ? { ...message, problem: "It waited more than a day for the computer." } : { ...message, left: true };
}

async function deliver(computer: Computer, id: string): Promise<void> {
  const message = await amend(id, leaving);
  if (!message || message.problem || message.sentAs) return;
  const { agent, text, images, attachments } = message;
  const note = (news: Partial<Outgoing>) => amend(id, (stored) => ({ ...stored, deferred: false, ...news }));
  let sent: Sent;
  try {
    sent = await computer.link.callOnce("agent.send", { agent, text, images, attachments, request_id: id });
  } catch (error) {
    // Asking first costs nothing, and spares the upload if the message is refused or has arrived before.
    if (reasonOf(error) === "upload_missing") return void uploadFilesOf(computer, message);
    if (isStopping(error)) await note({ left: false, deferred: true });
    // It stays first in line, for the next connection.
    if (isStopping(error) || isUnanswered(error)) return beforeRepeating(error);
    await note({ problem: failureSentence(error), held: reasonOf(error) === "held" });
    return;
  }
  const { live } = computer.subject(sent.agent_id) ?? {};
  await (live ? note({ sentAs: sent.message_id, conversation: live.session_id }) : amend(id, () => undefined));
  if (sent.agent_id !== agent) moveScreen(computer, agent, sent.agent_id);
}

/** To the agent that carries a conversation on, if that conversation is on screen. */
function moveScreen(computer: Computer, from: string, to: string): void {
  const shown = route.value;
  if (shown.screen !== "conversation" || shown.computer !== computer.key || shown.branch) return;
  if (shown.id === from || computer.subject(shown.id)?.id === to) readdress(conversationHash(computer.key, to));
}
