import { expect, test, vi } from "vitest";
import type { Computer } from "./computer";
import { computers, subjectsToList, waitingForPerson } from "./computers";

// These need a browser.
vi.mock("./computer", () => ({}));
vi.mock("./device", () => ({}));
vi.mock("./holdings", () => ({}));

function computer(name: string, subject: object): Computer {
  const description = { value: { machine_id: name } };
  return { name, description, online: { value: true }, subjects: { value: [subject] } } as Computer;
}

test("a fork on another computer is listed under its source, and waits only where it runs", () => {
  const origin = { agent_id: "source", node: "laptop" };
  const laptop = computer("laptop", { id: "source", state: "idle", origin: null, agent: {} });
  computers.value = [laptop, computer("server", { id: "fork", state: "needs_you", origin, agent: {} })];
  expect(subjectsToList(laptop).map(({ id }) => id)).toEqual(["source", "fork"]);
  expect(waitingForPerson().map(({ computer, subject }) => [computer.name, subject.id])).toEqual([["server", "fork"]]);
});
