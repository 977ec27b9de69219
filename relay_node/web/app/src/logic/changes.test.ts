import { expect, test } from "vitest";
import { changesOf } from "./changes";

test("a choice that was put back is no change, and an emptied one is", () => {
  const standing = { cli: "pi", group: "web", directories: ["/a"], start: true };
  expect(changesOf({ cli: "pi", group: "", directories: ["/a"], start: false }, standing)).toEqual({
    group: "",
    start: false,
  });
});
