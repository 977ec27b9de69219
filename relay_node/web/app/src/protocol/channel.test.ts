// The browser tests hold this channel to the node's. These cover what an honest relay never does.
import { x25519 } from "@noble/curves/ed25519.js";
import Noise from "noise-handshake";
import Cipher from "noise-handshake/cipher";
import { expect, test } from "vitest";
import { Channel, Handshake, newSecretKey } from "./channel";

function halfShaken() {
  const node = x25519.keygen();
  const handshake = new Handshake(newSecretKey(), node.publicKey);
  const responder = new Noise("XK", false, node);
  responder.initialise(new TextEncoder().encode("relay-node/1 device"), new Uint8Array());
  responder.recv(handshake.begin());
  return { handshake, responder, reply: responder.send() };
}

function connected() {
  const { handshake, responder, reply } = halfShaken();
  const { lastFrame, channel } = handshake.finish(reply);
  responder.recv(lastFrame);
  return { device: channel, node: new Channel(new Cipher(responder.tx), new Cipher(responder.rx)) };
}

test.each([
  [1, 1],
  [65_518, 1],
  [65_519, 2],
  [200_000, 4],
])("%i bytes arrive whole in %i frames", (length, frameCount) => {
  const { device, node } = connected();
  const message = Uint8Array.from({ length }, (_, index) => index % 251);
  const opened = device.seal(message).map((frame) => node.open(frame)?.join());
  expect(opened).toEqual([...Array(frameCount - 1).fill(undefined), message.join()]);
});

test("a reply from any other node ends the handshake", () => {
  expect(() => halfShaken().handshake.finish(halfShaken().reply)).toThrow();
});

test("an altered, skipped or repeated frame is refused", () => {
  const { device, node } = connected();
  const [first, second] = [1, 2].flatMap((byte) => node.seal(Uint8Array.of(byte))) as [Uint8Array, Uint8Array];
  expect(() => device.open(first.map((byte) => byte ^ 1))).toThrow();
  expect(() => device.open(second)).toThrow();
  expect(device.open(first)).toEqual(Uint8Array.of(1));
  expect(() => device.open(first)).toThrow();
});
