// The conversation on screen. Events keep it fresh, but a terminal that is not shared tells nobody, so it is read again.

import { computed, effect, signal } from "@preact/signals";
import type { Part } from "../logic/shortened";
import {
  blocksOf,
  isSteering,
  joinsUp,
  replyOf,
  type Timeline,
  withEvent,
  withNewest,
  withOlder,
} from "../logic/timeline";
import type { Excerpt, History, NumberedEvent, TurnChanges } from "../protocol";
import { isUnanswered, messageOf } from "../protocol/errors";
import type { Computer } from "./computer";
import { poll } from "./polling";

const PAGE_LENGTH = 50;
const MOST_MISSED = 2_000;
const TERMINAL_POLL_MS = 1_500;
const REDRAW_MS = 40;

export class Thread {
  private readonly shown = signal<Timeline | undefined>(undefined);
  private readonly start = computed(() => this.shown.value?.start ?? 0);
  /** How news of it comes. While an agent has no process, a terminal may take up its conversation. */
  private readonly news = computed(() => {
    const { live, awaited, agent } = this.computer.subject(this.id) ?? {};
    if (awaited) return "none";
    return live || (agent && !["asleep", "paused", "attached"].includes(agent.state)) ? "events" : "reading";
  });

  readonly messages = computed(() => this.shown.value?.messages ?? []);
  private readonly readCount = computed(() => this.messages.value.length - (this.shown.value?.unread ?? 0));
  readonly blocks = computed(() => blocksOf(this.messages.value.slice(0, this.readCount.value), this.start.value));
  /** They stand below the reply that is being written. */
  readonly unread = computed(() => this.messages.value.slice(this.readCount.value));
  readonly loaded = computed(() => this.shown.value !== undefined);
  readonly more = computed(() => this.shown.value?.more ?? false);
  readonly streaming = computed(() => (this.shown.value ? replyOf(this.shown.value) : ""));
  /** By the id of its last message, each turn that has changes to open. */
  readonly turnEnds = signal(new Map<string, TurnChanges>());
  readonly problem = signal<string | undefined>(undefined);

  private timeline?: Timeline;
  /** Events that arrive while a page is on its way, to be laid over it. */
  private backlog?: NumberedEvent[];
  private stale = true;
  private loadingOlder = false;
  private redraw?: ReturnType<typeof setTimeout>;

  constructor(
    readonly computer: Computer,
    readonly id: string,
    /** One that was left, and so no longer changes. */
    readonly branch?: string,
    /** The same conversation under its last id, to show until this one has loaded. */
    earlier?: Thread,
  ) {
    this.show(earlier?.timeline);
  }

  /** Returns the function that stops following. */
  follow(): () => void {
    const stopListening = this.computer.listen((event) => this.apply(event));
    const refresh = async () => (this.stale || !(this.branch || this.news.value === "events")) && this.loadNewest();
    const stopPolling = effect(() => {
      this.stale = true; // No event tells what a terminal said while it was away.
      return this.news.value === "none" ? undefined : poll(refresh, TERMINAL_POLL_MS, () => this.computer.online.value);
    });
    return () => {
      stopListening();
      stopPolling();
    };
  }

  async loadOlder(limit?: number): Promise<void> {
    const before = this.timeline?.messages[0]?.id;
    if (!before || !this.timeline?.more || this.loadingOlder) return;
    this.loadingOlder = true;
    const page = await this.read(before, limit);
    this.loadingOlder = false;
    if (page && this.timeline.messages[0]?.id === before) this.show(withOlder(this.timeline, page));
  }

  excerpt(id: string, part: Part, offset: number): Promise<Excerpt> {
    return this.computer.link.call("conversation.read", { source: this.id, branch: this.branch, id, part, offset });
  }

  private async loadNewest(replaced = false): Promise<void> {
    const backlog: NumberedEvent[] = [];
    this.backlog = backlog;
    this.stale = false;
    const page = await (replaced ? this.read() : this.readMissed());
    if (this.backlog !== backlog) return; // A later request is under way, and this page may be of a replaced history.
    this.backlog = undefined;
    if (page)
      this.show(backlog.reduce((timeline, event) => this.after(timeline, event), withNewest(this.timeline, page)));
    else this.stale = true;
  }

  /** Back to what is shown, so that the person keeps their place however much was said meanwhile. */
  private async readMissed(): Promise<History | undefined> {
    let page = await this.read();
    const shown = this.timeline;
    while (page?.more && shown?.messages[0] && page.messages.length < MOST_MISSED && !joinsUp(shown, page)) {
      const older = await this.read(page.messages[0]?.id);
      if (!older) return this.problem.peek() ? this.read() : undefined;
      page = { ...page, messages: [...older.messages, ...page.messages], more: older.more };
    }
    return page;
  }

  private async read(before?: string, limit = PAGE_LENGTH): Promise<History | undefined> {
    try {
      const page = await this.computer.link.call("conversation.history", {
        source: this.id,
        branch: this.branch,
        limit,
        before,
        tools: true,
      });
      this.problem.value = undefined;
      return page;
    } catch (error) {
      if (!isUnanswered(error)) this.problem.value = messageOf(error);
      return undefined;
    }
  }

  private apply(numbered: NumberedEvent): void {
    const { event } = numbered;
    if (this.branch) return;
    if (event.type === "events.lost") this.stale = true;
    if (event.type === "events.lost" && this.computer.online.value) this.loadNewest();
    if (!("agent_id" in event) || event.agent_id !== this.id) return;
    if (event.type === "history.replaced") this.loadNewest(true);
    this.backlog?.push(numbered);
    if (!this.timeline) return;
    this.timeline = this.after(this.timeline, numbered);
    // Only the harness knows at which step it read a message that steered it.
    if (event.type === "turn.ended" && this.wasSteered()) this.loadNewest();
    // A model can send a thousand pieces a second, and each drawing parses the whole reply.
    if (event.type === "reply.grew") this.redraw ??= setTimeout(() => this.show(this.timeline), REDRAW_MS);
    else this.show(this.timeline);
  }

  private after(timeline: Timeline, event: NumberedEvent): Timeline {
    return withEvent(timeline, event, !this.computer.subject(this.id)?.live);
  }

  private wasSteered(): boolean {
    const last = this.timeline?.messages.findLast(({ role }) => role === "user");
    return last !== undefined && isSteering(last) && !this.computer.subject(this.id)?.live;
  }

  private show(timeline: Timeline | undefined): void {
    clearTimeout(this.redraw);
    this.redraw = undefined;
    this.timeline = timeline;
    this.shown.value = timeline;
  }
}
