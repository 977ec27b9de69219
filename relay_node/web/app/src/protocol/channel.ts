// The device's end of the secure channel: a Noise XK handshake, then sealed messages of any length.
import { x25519 } from "@noble/curves/ed25519.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import Noise from "noise-handshake";
import Cipher from "noise-handshake/cipher";

export const MAX_MESSAGE_BYTES = 16 * 2 ** 20;
const PROLOGUE = "relay-node/1 device";
const PASS_PREFIX = "relay-node/1 pass";
const PIECE_BYTES = 65_535 - 16 - 1; // Less the tag and our flag.
const LAST = 0;
const MORE = 1;

type Frame = Uint8Array<ArrayBuffer>;

export const newSecretKey = (): Uint8Array => x25519.utils.randomSecretKey();

export class Handshake {
  private readonly noise: Noise;

  /** Lets the node keep room for this device during a flood. It proves nothing else. */
  private readonly pass: Uint8Array;

  /** `token` is that of the link, for a device that is about to pair. */
  constructor(secretKey: Uint8Array, nodeKey: Uint8Array, token?: string) {
    const publicKey = x25519.getPublicKey(secretKey);
    this.pass = sha256(concatBytes(utf8ToBytes(PASS_PREFIX), token ? utf8ToBytes(token) : publicKey)).slice(0, 16);
    this.noise = new Noise("XK", true, { secretKey, publicKey });
    this.noise.initialise(new TextEncoder().encode(PROLOGUE), nodeKey);
  }

  begin(): Frame {
    return this.noise.send(this.pass);
  }

  /** Throws unless `reply` comes from the holder of the node's key. */
  finish(reply: Uint8Array): { lastFrame: Frame; channel: Channel } {
    this.noise.recv(reply);
    const lastFrame = this.noise.send();
    return { lastFrame, channel: new Channel(new Cipher(this.noise.tx), new Cipher(this.noise.rx)) };
  }
}

export class Channel {
  private pieces: Uint8Array[] = [];
  private length = 0;

  constructor(
    private readonly sending: Cipher,
    private readonly receiving: Cipher,
  ) {}

  seal(message: Uint8Array): Frame[] {
    const frames: Frame[] = [];
    for (let start = 0; start < message.length; start += PIECE_BYTES) {
      const end = start + PIECE_BYTES;
      const flag = Uint8Array.of(end < message.length ? MORE : LAST);
      frames.push(this.sending.encrypt(concatBytes(flag, message.subarray(start, end))));
    }
    return frames;
  }

  /** Returns the message that `frame` completes, if it does. Throws if a frame was altered, repeated or lost. */
  open(frame: Uint8Array): Uint8Array | undefined {
    const plain = this.receiving.decrypt(frame);
    this.pieces.push(plain.subarray(1));
    this.length += plain.length - 1;
    if (this.length > MAX_MESSAGE_BYTES) throw new RangeError("A message is too long.");
    if (plain[0] === MORE) return undefined;
    const message = concatBytes(...this.pieces);
    this.pieces = [];
    this.length = 0;
    return message;
  }
}
