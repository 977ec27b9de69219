import { expect, test } from "vitest";
import type { Message } from "../protocol";
import { beginReading, withExcerpt } from "./shortened";

const reply: Message = { id: "1", role: "assistant", text: "a🦆", shortened: true };

test("the rest starts after the characters that are shown, however they are encoded", () => {
  expect(beginReading(reply).unread).toEqual([{ part: "text", offset: 2 }]);
  expect(beginReading({ ...reply, shortened: false }).unread).toEqual([]);
});

test("each part of a tool call is read until its own end", () => {
  const start = beginReading({
    ...reply,
    role: "tool",
    tool: { name: "sh", status: "done", input: "ls", output: "a" },
  });
  const inputRead = withExcerpt(start, "input", { text: "", next_offset: null });
  const { message, unread } = withExcerpt(inputRead, "output", { text: "bc", next_offset: 3 });
  expect(message.tool).toMatchObject({ input: "ls", output: "abc" });
  expect(unread).toEqual([{ part: "output", offset: 3 }]);
});
