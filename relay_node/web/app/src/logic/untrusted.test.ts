import { expect, test } from "vitest";
import { revealed, safeAddress } from "./untrusted";

test.each([
  "javascript:alert(1)",
  " java\nscript:alert(1)",
  "data:text/html,x",
  "file:///etc",
  "//host",
  "#/settings",
  "https://relay.example/#pair=key.token",
])("%j is no link", (address) => {
  expect(safeAddress(address)).toBeUndefined();
});

test.each(["https://example.com/a?b#c", "mailto:someone@example.com"])("%s is a link", (address) => {
  expect(safeAddress(address)).toBe(address);
});

test("hidden characters are spelled out, and ordinary ones are not", () => {
  expect(revealed("a\u202eb\u200b\r\x1b\n\té")).toBe("a⟨U+202E⟩b⟨U+200B⟩⟨U+000D⟩⟨U+001B⟩\n\té");
});
