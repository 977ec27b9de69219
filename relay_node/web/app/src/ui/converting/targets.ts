import { harnessesOf } from "../../logic/problems";
import type { Computer } from "../../state/computer";

/** The other harnesses that a conversation of `cli` can go on in there. An older node converts nothing. */
export function targetsFor(computer: Computer, cli: string | undefined): string[] {
  const node = computer.description.value;
  const converts = (each: string) => node.abilities?.[each]?.includes("convert") ?? false;
  return cli && converts(cli) ? harnessesOf(node).filter((each) => each !== cli && converts(each)) : [];
}
