// One paired computer: what it has, kept fresh by events and, for conversations on disk, by looking.

import { batch, computed, effect, signal } from "@preact/signals";
import { type Ability, called, isAble, type Subject } from "../logic/subjects";
import { type Seen, subjectsOf, subjectWith } from "../logic/terminals";
import { learnHarnessLabels, withTilde } from "../logic/words";
import type {
  Agent,
  Approval,
  CallerDescription,
  Check,
  Conversation,
  Hit,
  Level,
  NodeDescription,
  NodeStatus,
  NumberedEvent,
  Origin,
} from "../protocol";
import type { Address } from "../protocol/links";
import { Fleet, type FleetSnapshot } from "./fleet";
import { dropHoldings } from "./holdings";
import { Link } from "./link";
import { closeSheet, route } from "./navigation";
import { poll } from "./polling";
import { load, saveIfRoom } from "./storage";
import { Terminals } from "./terminals";

export interface Pairing extends Address {
  description: NodeDescription;
  caller: CallerDescription;
  pairedAt: number;
}

/** What was last known, to show while the computer is out of reach. */
interface Snapshot {
  description: NodeDescription;
  caller: CallerDescription;
  agents: Agent[];
  conversations: Conversation[];
  seenAt: number;
  fleet?: FleetSnapshot;
  terminals?: Seen[];
}

/**
 * `revoked` is the node's own word, on which all that was kept about it is wiped.
 * `doubted` is only the relay's, on which it is hidden. Either lasts until the node lets this device in again.
 */
export type ShutOut = "revoked" | "doubted";

const TERMINAL_POLL_MS = 3_000;
const DISK_POLL_MS = 30_000;
const CONVERSATIONS_LISTED = 100;

export class Computer {
  readonly key: string;
  readonly link: Link;
  readonly fleet: Fleet;
  readonly terminals: Terminals;
  readonly description;
  readonly caller;
  readonly agents;
  readonly conversations;
  /** In seconds: when it was last known to be online. */
  readonly seenAt;
  readonly shutOut;
  /** Conversations that a search found, which may be older than those listed. */
  readonly found = signal<Conversation[]>([]);
  readonly hits = signal<Hit[]>([]);
  readonly approvals = signal<Approval[]>([]);
  readonly muted = signal<string[]>([]);
  /** Whether other code or settings wait for a restart. */
  readonly onDisk = signal<NodeStatus | undefined>(undefined);
  /** Why its last notification for this device was not sent. */
  readonly pushFailure = signal<Check | null | undefined>(undefined);
  readonly online = computed(() => this.link.status.value === "online");
  readonly owned = computed(() => this.caller.value.role === "owner");
  /** Whether a request to change something can succeed just now. */
  readonly commandable = computed(() => this.online.value && this.owned.value);
  /** An older node cannot restart by itself. */
  readonly restartable = computed(() => this.commandable.value && Boolean(this.description.value.started_at));
  /** Whether this device may use shared terminals, and the node is new enough to have them. */
  readonly hasTerminals = computed(
    () => this.owned.value && typeof this.description.value.shares_terminals === "boolean",
  );
  readonly subjects = computed<Subject[]>(() => {
    const conversations = new Map([...this.found.value, ...this.conversations.value].map((each) => [each.id, each]));
    return subjectsOf(this.agents.value, this.terminals.seen.value, [...conversations.values()]);
  });

  /** Identities and the feed stay out of sight until something has been posted or a specialist split off. */
  readonly usesIdentities = computed(
    () => Boolean(this.fleet.newestPost.value) || this.agents.value.some(({ specialty }) => specialty),
  );

  private readonly listeners = new Set<(event: NumberedEvent) => void>();
  private readonly endings: (() => void)[] = [];

  constructor(pairing: Pairing) {
    const snapshot = load<Snapshot>(`snapshot:${pairing.key}`);
    this.key = pairing.key;
    this.description = signal((snapshot ?? pairing).description);
    this.caller = signal((snapshot ?? pairing).caller);
    this.shutOut = signal(load<ShutOut>(`shut-out:${pairing.key}`));
    const shown = this.shutOut.peek() ? undefined : snapshot;
    this.agents = signal(shown?.agents ?? []);
    this.conversations = signal(shown?.conversations ?? []);
    this.seenAt = signal(snapshot?.seenAt ?? pairing.pairedAt);
    this.link = new Link(pairing, {
      greet: () => this.greet(),
      load: () => this.load(),
      onEvent: (event) => this.apply(event),
      onShutOut: (proven) => this.beShutOut(proven ? "revoked" : "doubted"),
    });
    this.terminals = new Terminals(this.link, () => this.look(), shown?.terminals);
    this.fleet = new Fleet(this.link, shown?.fleet ?? { readPost: snapshot?.fleet?.readPost });
  }

  get name(): string {
    return this.description.value.name;
  }

  /** The widest level that an agent may be given. */
  get ceiling(): Level {
    return this.description.value.permission_ceiling ?? "edit";
  }

  shortPath(path: string): string {
    return withTilde(path, this.description.value.user_home);
  }

  can(of: Subject | Agent, ability: Ability): boolean {
    return isAble(this.description.value, of, ability);
  }

  lacks(cli: string | undefined, what: "fork" | "images" | "levels" | "models"): boolean {
    return this.description.value.harnesses?.[cli ?? ""]?.includes(what) ?? false;
  }

  start(): this {
    this.link.run();
    this.endings.push(
      () => this.link.stop(),
      poll(
        () => this.look(),
        TERMINAL_POLL_MS,
        () => this.online.value,
      ),
      poll(
        () => this.lookAtDisk(),
        DISK_POLL_MS,
        () => this.restartable.value && this.link.connected.value,
      ),
      effect(() => learnHarnessLabels(this.description.value)),
      effect(() => this.loadFleet()),
      effect(() => {
        if (!this.shutOut.value) saveIfRoom(`snapshot:${this.key}`, this.snapshot());
      }),
    );
    return this;
  }

  stop(): void {
    for (const end of this.endings) end();
  }

  /** By id; a conversation leads to the agent or the shared terminal that has it now. */
  subject(id: string): Subject | undefined {
    return subjectWith(id, this.subjects.value, this.terminals.seen.value);
  }

  /** What a fork's source is called now, or else was. */
  titleOf(origin: Origin): string {
    return this.subject(origin.agent_id ?? origin.session_id)?.title ?? called(origin);
  }

  listen(listener: (event: NumberedEvent) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Looks through every conversation on the computer. */
  search(search: string): Promise<Conversation[]> {
    return this.link.call("conversation.list", { search, limit: CONVERSATIONS_LISTED });
  }

  /** What was found before may have been deleted since, so of that only the conversation on screen stays. */
  keepFound(matches: Conversation[]): void {
    const shown = route.peek();
    const open = this.found.peek().filter(({ id }) => shown.screen === "conversation" && shown.id === id);
    this.found.value = matches.reduce(upsert, open);
  }

  async lookAtDisk(): Promise<void> {
    this.onDisk.value = await this.link.call("node.status", {});
  }

  remember(agent: Agent): void {
    this.agents.value = upsert(this.agents.value, agent);
    this.terminals.note(agent);
  }

  noteSharing(installed: boolean): void {
    this.description.value = { ...this.description.value, shares_terminals: installed };
  }

  beShutOut(how: ShutOut): void {
    const before = this.shutOut.peek();
    if (before === how || before === "revoked") return;
    batch(() => {
      this.shutOut.value = how;
      for (const list of [this.agents, this.conversations, this.found, this.hits, this.approvals, this.muted])
        list.value = [];
      this.terminals.seen.value = [];
      this.fleet.empty();
      if (!before) closeSheet();
    });
    if (how === "revoked") dropHoldings(this.key);
    saveIfRoom(`shut-out:${this.key}`, how);
  }

  private async greet(): Promise<{ terminals: boolean }> {
    await Promise.all([
      this.link.callOnce("node.describe", {}).then(storeIn(this.description)),
      this.link.callOnce("caller.describe", {}).then(storeIn(this.caller)),
    ]);
    // It may have been an owner until now.
    if (!this.owned.value) this.found.value = this.conversations.value = [];
    if (!this.hasTerminals.value) this.terminals.seen.value = [];
    return { terminals: this.hasTerminals.value };
  }

  private async load(): Promise<void> {
    const { link, terminals } = this;
    // Each answer is stored as it comes: waiting for the others would let it overwrite a newer event.
    await Promise.all([
      link.callOnce("agent.list", {}).then((agents) => {
        this.agents.value = agents;
        terminals.noteAll(agents, "agents");
      }),
      link.callOnce("approval.list", {}).then(storeIn(this.approvals)),
      this.hasTerminals.value && link.callOnce("terminal.list", {}).then((all) => terminals.noteAll(all, "terminals")),
    ]);
    saveIfRoom(`shut-out:${this.key}`, undefined);
    this.shutOut.value = undefined;
  }

  /** Nothing waits for this: the roster is of use without it. */
  private loadFleet(): void {
    if (!this.link.connected.value) return;
    this.fleet.loadNewestPost();
    if (!this.commandable.value) return;
    this.fleet.loadClasses();
    this.fleet.loadMembership();
  }

  private async look(): Promise<void> {
    this.seenAt.value = Math.floor(Date.now() / 60_000) * 60;
    const listed = this.owned.value ? await this.link.call("conversation.list", { limit: CONVERSATIONS_LISTED }) : [];
    if (JSON.stringify(listed) !== JSON.stringify(this.conversations.value)) this.conversations.value = listed;
    this.terminals.closeThoseOn(listed.flatMap(({ state, session_id }) => (state === "closed" ? session_id : [])));
  }

  private apply(numbered: NumberedEvent): void {
    const { event } = numbered;
    switch (event.type) {
      case "agent.changed":
        this.remember(event.agent);
        break;
      case "agent.removed":
        this.agents.value = without(this.agents.value, event.agent_id);
        break;
      case "terminal.changed":
        // No event tells of `terminals install` at the computer, but a terminal that joins is a sign of it.
        if (!this.terminals.with(event.terminal.id) && !this.description.value.shares_terminals)
          this.greet().catch(() => {});
        this.terminals.note(event.terminal);
        break;
      case "terminal.closed":
        this.terminals.miss(event.terminal_id);
        break;
      case "approval.opened":
        this.approvals.value = upsert(this.approvals.value, event.approval);
        break;
      case "approval.closed":
        this.approvals.value = without(this.approvals.value, event.approval_id);
        break;
      case "feed.posted":
        this.fleet.newestPost.value = event.post.id;
        break;
      case "events.lost":
        this.load().catch(() => this.link.reconnect());
        break;
    }
    for (const listener of this.listeners) listener(numbered);
  }

  private snapshot(): Snapshot {
    return {
      description: this.description.value,
      caller: this.caller.value,
      agents: this.agents.value,
      conversations: this.conversations.value,
      seenAt: this.seenAt.value,
      fleet: this.fleet.snapshot(),
      terminals: this.terminals.seen.value,
    };
  }
}

function storeIn<T>(target: { value: T }): (value: T) => void {
  return (value) => {
    target.value = value;
  };
}

function upsert<T extends { id: string }>(items: T[], item: T): T[] {
  const index = items.findIndex(({ id }) => id === item.id);
  return index < 0 ? [...items, item] : items.with(index, item);
}

function without<T extends { id: string }>(items: T[], id: string): T[] {
  return items.filter((item) => item.id !== id);
}
