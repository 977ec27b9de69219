import { namesOf, titleOf } from "../../state/members";
import { selected } from "../../state/selection";
import { MenuSheet } from "../parts/MenuSheet";
import type { Point } from "../parts/placing";
import { thatApply, together } from "./together";

export function SelectionMenu({ at }: { at: Point }) {
  const members = selected.value;
  const items = thatApply(...Object.values(together(members)));
  return <MenuSheet title={titleOf(members)} hint={namesOf(members)} items={items} at={at} />;
}
