// The ways of a fan-out, and what tells its forks apart.
import type { Agent, Attempt } from "../protocol";
import { harnessLabel } from "./words";

/** What is empty is as the source's. `computer` is a key, and `cwd` the project's clone there. */
export interface Way {
  task: string;
  cli?: string;
  model?: string | null;
  effort?: string | null;
  computer?: string;
  cwd?: string;
}

export const isUsual = ({ cli, model, effort, computer }: Way): boolean => !(cli || model || effort || computer);

export function attemptOf({ task, cli, model, effort }: Way, index: number): Attempt {
  return {
    task,
    number: index + 1,
    fork_into: cli || undefined,
    model: model || undefined,
    effort: effort || undefined,
  };
}

type Runner = Pick<Agent, "cli" | "model" | "effort" | "node">;

const FACTS = [
  ({ cli }: Runner) => harnessLabel(cli),
  ({ model }: Runner) => model,
  ({ effort }: Runner) => effort,
  ({ node }: Runner) => `on ${node}`,
];

/** Only the facts in which `all` differ, or with `whole` all but a computer that they share. */
export function whoRuns(one: Runner, all: Runner[], whole = false): string {
  const telling = FACTS.filter((fact) => new Set(all.map(fact)).size > 1 || (whole && fact !== FACTS.at(-1)));
  return telling.flatMap((fact) => fact(one) || []).join(" · ");
}
