// How a family of branches is drawn.
import type { Branch } from "../protocol";

export interface TreeRow {
  branch: Branch;
  /** One for each level above it: whether that level's line goes on below this row, to a later sibling. */
  lines: boolean[];
  hasChildren: boolean;
}

/** `branches` is in the node's order: depth first, each after its parent. */
export function treeRows(branches: Branch[]): TreeRow[] {
  const lastChild = new Map(branches.map(({ id, parent }) => [parent, id]));
  const linesOf = new Map<string | null, boolean[]>();
  return branches.map((branch) => {
    const above = linesOf.get(branch.parent);
    const lines = above ? [...above, lastChild.get(branch.parent) !== branch.id] : [];
    linesOf.set(branch.id, lines);
    return { branch, lines, hasChildren: lastChild.has(branch.id) };
  });
}
