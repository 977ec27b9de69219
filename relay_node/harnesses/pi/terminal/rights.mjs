// Which level holds. It is decided here, so that it holds whatever becomes of the node.

import { narrower } from "../rules.mjs";
import { readOwn, sockets, writeOwn } from "./files.mjs";

const TERMS_FILE = "terms";

export class Rights {
  /** The last node's. They are saved, so that prompts that the person has turned on hold from a terminal's start. */
  #terms = readOwn(TERMS_FILE);
  #forTheDesk;
  #held;
  #heldNext = false;

  constructor() {
    this.review();
  }

  get places() {
    return { writable: [], offLimits: [], exempt: [], protected: this.#terms.protected, guarded: this.#terms.guarded };
  }

  /** `own` is the level of an attached agent. */
  level(own = this.#forTheDesk) {
    return narrower(own, this.#held ?? "full");
  }

  agree(socket, { forDevices, forTheDesk, protected: closed, guarded }) {
    this.#terms = { socket, forDevices, forTheDesk, protected: closed, guarded };
    if (JSON.stringify(this.#terms) !== JSON.stringify(readOwn(TERMS_FILE))) writeOwn(TERMS_FILE, this.#terms);
    this.review();
  }

  /** The desk's level lapses when its node no longer shares terminals, and not when that is only stopped. */
  review() {
    this.#forTheDesk = sockets().includes(this.#terms?.socket) ? this.#terms.forTheDesk : "full";
  }

  hold() {
    this.#held = narrower(this.#held ?? "full", this.#terms.forDevices);
  }

  /** A turn that is `unfinished` may be taken up again: by an older Pi's retry, or by an extension that compacts. */
  release({ unfinished = false } = {}) {
    if (unfinished && this.#held) this.holdNext();
    this.#held = undefined;
  }

  /** A device's words may yet start a turn, in a shape that cannot be told from an extension's own. */
  holdNext() {
    this.#heldNext = true;
  }

  deskSpoke() {
    this.#heldNext = false;
  }

  turnStarted() {
    if (this.#heldNext) this.hold();
    this.#heldNext = false;
  }
}
