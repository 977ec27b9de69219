import { expect, test } from "vitest";
import type { Branch } from "../protocol";
import { treeRows } from "./tree";

const branch = (id: string, parent: string | null) => ({ id, parent }) as Branch;

test("a line passes a branch's descendants only if a sibling follows them", () => {
  const rows = treeRows([branch("a", null), branch("b", "a"), branch("c", "b"), branch("d", "a"), branch("e", "d")]);
  expect(rows.map(({ lines }) => lines)).toEqual([[], [true], [true, false], [false], [false, false]]);
  expect(rows.map(({ hasChildren }) => hasChildren)).toEqual([true, true, false, true, false]);
});

test("a branch whose parent is gone starts a tree of its own", () => {
  expect(treeRows([branch("a", null), branch("b", "gone")]).map(({ lines }) => lines)).toEqual([[], []]);
});
