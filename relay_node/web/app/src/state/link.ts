// Keeps one computer connected, and its events flowing from where they stopped.
import { signal } from "@preact/signals";
import type { MethodName, NumberedEvent, ParamsOf, ResultOf } from "../protocol";
import { Connection } from "../protocol/connection";
import { hasCode, isUnanswered, RelayError } from "../protocol/errors";
import type { Address } from "../protocol/links";
import { deviceKey } from "./storage";

export type LinkStatus = "connecting" | "online" | "offline" | "unpaired";

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 15_000;

interface Listener {
  /** Called on each new connection, once events flow. The link is online when it resolves. */
  load(): Promise<void>;
  onEvent(event: NumberedEvent): void;
}

export class Link {
  readonly status = signal<LinkStatus>("connecting");
  private connection?: Connection;
  private cursor?: number;
  private stopped = false;
  private endPause = () => {};

  constructor(
    public address: Address,
    private readonly listener: Listener,
  ) {}

  async run(): Promise<void> {
    for (let failures = 0; !this.stopped; failures++) {
      const reason = await this.connect().catch((error: unknown) => error);
      this.connection?.close();
      const wasOnline = this.status.peek() === "online";
      if (wasOnline) failures = 0;
      this.status.value = hasCode(reason, "not_paired") ? "unpaired" : wasOnline ? "connecting" : "offline";
      await this.pause(Math.min(FIRST_DELAY_MS * 2 ** failures, LONGEST_DELAY_MS));
    }
  }

  /** For when the network may have changed: tests the connection, or tries for one at once. */
  nudge(): void {
    this.connection?.probe();
    this.endPause();
  }

  reconnect(): void {
    this.connection?.close();
    this.endPause();
  }

  stop(): void {
    this.stopped = true;
    this.reconnect();
  }

  async call<M extends MethodName>(method: M, params: ParamsOf<M>): Promise<ResultOf<M>> {
    if (!this.connection) throw new RelayError("unreachable", "The computer cannot be reached.");
    return this.connection.call(method, params);
  }

  /** Gives undefined if the node is too old for the method, and `otherwise` after any other failure. */
  callIfKnown<M extends MethodName, T>(method: M, params: ParamsOf<M>, otherwise: T) {
    return this.call(method, params).catch((error) => (hasCode(error, "method_not_found") ? undefined : otherwise));
  }

  /** Resolves when the link is online, which may be now. */
  private async ready(): Promise<void> {
    if (this.status.peek() === "online") return;
    await new Promise<void>((resolve) => {
      const unsubscribe = this.status.subscribe((status) => {
        if (status !== "online") return;
        unsubscribe();
        resolve();
      });
    });
  }

  /** Repeats a request over any number of lost connections. Its `request_id` makes it count once. */
  async repeat<M extends MethodName>(method: M, params: ParamsOf<M> & { request_id: string }): Promise<ResultOf<M>> {
    for (;;) {
      await this.ready();
      try {
        return await this.call(method, params);
      } catch (error) {
        if (!isUnanswered(error)) throw error;
        await new Promise((resolve) => setTimeout(resolve, FIRST_DELAY_MS));
      }
    }
  }

  /** Resolves with the reason when the connection ends. */
  private async connect(): Promise<RelayError> {
    const connection = new Connection(this.address, deviceKey(), (numbered) => {
      this.cursor = numbered.cursor;
      this.listener.onEvent(numbered);
    });
    this.connection = connection;
    await connection.opened;
    const { cursor } = await connection.call("events.subscribe", { after: this.cursor });
    this.cursor ??= cursor;
    await this.listener.load();
    this.status.value = "online";
    return connection.closed;
  }

  private pause(milliseconds: number): Promise<void> {
    return new Promise((resolve) => {
      this.endPause = resolve;
      // Spread out, so that a restarted relay does not get every device at the same instant.
      setTimeout(resolve, milliseconds * (0.75 + Math.random() / 2));
    });
  }
}
