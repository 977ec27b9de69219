import { useState } from "preact/hooks";
import { type Member, regroup, titleOf } from "../../state/members";
import { Sheet } from "../parts/Sheet";
import { conclude } from "../sheets/FailuresSheet";
import { GroupField } from "../sheets/ProfileFields";
import { SaveButton } from "./SaveButton";
import { useSaving } from "./useSaving";

/** Puts agents in a group. To rename a group is to put all of its agents in another. */
export function GroupSheet({ members, renaming }: { members: Member[]; renaming?: string }) {
  const [first] = members;
  const shared = members.every(({ agent }) => agent.group === first?.agent.group);
  const [typed, setTyped] = useState((shared && first?.agent.group) || "");
  const group = typed.trim();
  const saving = useSaving(() => conclude(group ? "Grouped" : "Ungrouped", members, regroup(members, group)));
  const ungroups = !group && members.some(({ agent }) => agent.group);
  return (
    <Sheet title={renaming ? `Rename ${renaming}` : `Group ${titleOf(members)}`}>
      <form onSubmit={saving.onSubmit}>
        {first && <GroupField computer={first.computer} value={typed} onChange={setTyped} />}
        <SaveButton label={ungroups ? "Ungroup" : "Save"} action={saving} />
      </form>
    </Sheet>
  );
}
