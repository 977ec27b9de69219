import { ChevronRight, Ellipsis } from "lucide-preact";
import type { Group } from "../../logic/roster";
import type { Computer } from "../../state/computer";
import { useFlag } from "../../state/flags";
import { openSheet } from "../../state/navigation";
import { GroupMenu } from "../menus/GroupMenu";
import { IconButton } from "../parts/IconButton";
import { below, type Point } from "../parts/placing";
import { useContextMenu } from "../parts/useContextMenu";
import { RosterRow } from "./RosterRow";

interface Props {
  computer: Computer;
  group: Group;
  /** What a search finds is never folded away. */
  searching: boolean;
}

export function GroupCard({ computer, group: { name, rows }, searching }: Props) {
  const [folded, setFolded] = useFlag(computer.key, `folded/${name}`);
  const open = searching || !folded;
  const owned = computer.owned.value;
  const openMenu = (at: Point) => openSheet(<GroupMenu computer={computer} name={name} at={at} />);
  const menu = useContextMenu(openMenu);
  return (
    <div class="project group">
      <div class="group-head" {...(owned ? menu : {})}>
        <h3>
          <button type="button" aria-expanded={open} onClick={() => setFolded(open)}>
            <ChevronRight class="chevron" size={15} />
            <span dir="auto">{name}</span>
            <span class="tag">{rows.length}</span>
          </button>
        </h3>
        {owned && (
          <IconButton
            icon={Ellipsis}
            label={`Actions for the group ${name}`}
            onClick={(event) => openMenu(below(event))}
          />
        )}
      </div>
      {open && (
        <ul class="card" aria-label={name}>
          {rows.map((row) => (
            <RosterRow key={row.subject.id} computer={computer} {...row} />
          ))}
        </ul>
      )}
    </div>
  );
}
