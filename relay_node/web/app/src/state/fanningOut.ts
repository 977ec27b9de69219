// A fan-out with ways on other computers. The source's starts its own share, and this device carries each of the rest.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { compareHash } from "../logic/routes";
import { sourceIdOf } from "../logic/subjects";
import type { Way } from "../logic/ways";
import type { FanoutParams, Held, Progress } from "../protocol";
import { messageOf, RelayError } from "../protocol/errors";
import type { Computer } from "./computer";
import { computerWith } from "./computers";
import { fanOut } from "./spawning";
import { toast } from "./toasts";
import { forkTo } from "./travel";
import { setWarnings } from "./warnings";

interface Options {
  ignored: string[];
  confirm(held: Held): Promise<boolean>;
  onProgress(progress: Progress): void;
}

/** Fails unless one fork has started. With the same request id, nothing starts twice. */
export async function fanOutAcross(
  computer: Computer,
  { attempts, ...shared }: FanoutParams & { request_id: string },
  ways: Way[],
  options: Options,
): Promise<string> {
  const fanout = `fanout-${bytesToHex(sha256(utf8ToBytes(shared.request_id))).slice(0, 12)}`;
  const here = attempts.filter((_, index) => !ways[index]?.computer);
  const startHere = () => fanOut(computer, { ...shared, attempts: here, fanout });
  const carry = async (index: number, { computer: key = "", cwd }: Way) => {
    const to = computerWith(key);
    if (!to) throw new RelayError("unreachable", "This device is no longer paired with its computer.");
    const { number, ...attempt } = attempts[index] ?? {};
    const params = { ...shared, ...attempt, cwd, request_id: `${shared.request_id}/far/${number}` };
    const { id, warnings, forked_from } = await forkTo(computer, to, params, { ...options, fanout, number });
    setWarnings(id, warnings);
    return compareHash(computer.key, sourceIdOf({ forked_from }) ?? shared.fork_from, fanout);
  };
  const parts = [
    ...(here.length > 0 ? [{ which: `The ways on ${computer.name}`, starting: startHere() }] : []),
    ...ways.flatMap((way, index) => (way.computer ? { which: `Way ${index + 1}`, starting: carry(index, way) } : [])),
  ];
  const outcomes = await Promise.allSettled(parts.map(({ starting }) => starting));
  const started = outcomes.find((outcome) => outcome.status === "fulfilled");
  for (const [index, outcome] of outcomes.entries()) {
    if (outcome.status === "fulfilled") continue;
    if (!started) throw outcome.reason;
    toast(`${parts[index]?.which} did not start. ${messageOf(outcome.reason)}`);
  }
  return started?.value ?? "#/";
}
