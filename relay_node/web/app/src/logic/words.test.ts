import { expect, test } from "vitest";
import { withTilde } from "./words";

test.each([
  ["/home/me", "~"],
  ["/home/me/shop", "~/shop"],
  ["/home/me/a → /home/me/b", "~/a → ~/b"],
  ["/home/meg/shop", "/home/meg/shop"],
  ["/backup/home/me/shop", "/backup/home/me/shop"],
])("%s is shown as %s", (path, shown) => {
  expect(withTilde(path, "/home/me")).toBe(shown);
});

test("a path stays whole if the home is not known, or is the root", () => {
  expect([null, "/"].map((home) => withTilde("/srv", home))).toEqual(["/srv", "/srv"]);
});
