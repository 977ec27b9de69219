import { CircleCheck, Pencil, Ungroup } from "lucide-preact";
import type { Computer } from "../../state/computer";
import { membersOf, namesOf, regroup } from "../../state/members";
import { select } from "../../state/selection";
import * as later from "../later";
import { MenuSheet } from "../parts/MenuSheet";
import type { Point } from "../parts/placing";
import { report } from "../sheets/FailuresSheet";
import { does, opens, sections } from "./items";
import { thatApply, together } from "./together";

export function GroupMenu({ computer, name, at }: { computer: Computer; name: string; at: Point }) {
  const members = membersOf(
    computer,
    computer.agents.value.filter(({ group }) => group === name),
  );
  const { pause, resume, clear, remove } = together(members);
  const items = sections(
    [...thatApply(pause, resume), does(CircleCheck, "Select", () => select(members))],
    [
      opens(Pencil, "Rename group", <later.GroupSheet members={members} renaming={name} />),
      does(Ungroup, "Ungroup", async () => report("Ungrouped", members, await regroup(members, ""))),
    ],
    thatApply({ ...clear, label: "Clear its agents" }, { ...remove, label: "Remove its agents" }),
  );
  return <MenuSheet title={name} hint={namesOf(members)} items={items} at={at} />;
}
