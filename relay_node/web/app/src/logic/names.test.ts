import { expect, test } from "vitest";
import { freeName, isAgentName, nameFrom } from "./names";

test.each([
  ["Fix the login bug, then ship", "fix-the-login-bug"],
  ["--rm -rf /", "rm-rf"],
  ["修复 登录", "修复-登录"],
  ["𠀀".repeat(50), "𠀀".repeat(40)],
])("%s suggests the valid name %s", (title, name) => {
  expect([nameFrom(title), isAgentName(name)]).toEqual([name, true]);
});

test.each(["", "-flag", "a/b", "a b", "x".repeat(65), "🙂"])("%j is no name", (name) => {
  expect(isAgentName(name)).toBe(false);
});

test("a taken name gets the next number, whatever its case", () => {
  expect(freeName("a-fork", ["A-Fork", "a-fork-2"])).toBe("a-fork-3");
});
