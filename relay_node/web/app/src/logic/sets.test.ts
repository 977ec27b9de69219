import { expect, test } from "vitest";
import type { Agent } from "../protocol";
import { dependantsFirst, forksIn, othersOf, setsOf } from "./sets";

function fork(id: string, source: string | null, fanout?: string, more = {}): Agent {
  const worktree = { path: `/trees/${id}`, source: source ? `/trees/${source}` : "/project", fanout };
  const forked_from = source && { agent_id: source };
  return { id, name: id, cwd: worktree.path, created_at: 0, worktree, forked_from, ...more } as Agent;
}

const idsOf = (agents: Agent[]) => agents.map(({ id }) => id);

const [target, lone, first] = [fork("target", null), fork("lone", "target"), fork("a", "target", "one")];
const expert = fork("expert", "target", undefined, { specialty: { role: "prices" } });
const agents = [target, lone, first, fork("b", "target", "one"), expert, fork("c", "target", "two")];

test("a source's forks fall into sets, and the source is in none of them", () => {
  const sets = [...setsOf("target", agents)].map(([set, label]) => [label, idsOf(forksIn(set, "target", agents))]);
  expect(sets).toEqual([
    ["Single forks", ["lone"]],
    ["Round 1", ["a", "b"]],
    ["expert", ["expert"]],
    ["Round 2", ["c"]],
  ]);
});

test("only a fan-out has others", () => {
  expect([first, lone, expert, target].map((agent) => idsOf(othersOf(agent, agents)))).toEqual([["b"], [], [], []]);
});

test("an agent comes before the owner of the worktree that it works in or merges into", () => {
  const plain = fork("plain", "a", undefined, { worktree: null, cwd: "/trees/a/src" });
  const members = [target, first, plain, fork("ab", null)].map((agent) => ({ agent }));
  const rounds = dependantsFirst(members).map((round) => round.map(({ agent }) => agent.id));
  expect(rounds).toEqual([["plain", "ab"], ["a"], ["target"]]);
});
