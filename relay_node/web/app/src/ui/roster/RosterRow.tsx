import { CornerDownRight, Ellipsis, GitFork } from "lucide-preact";
import type { Row } from "../../logic/roster";
import { conversationHash } from "../../logic/routes";
import type { Computer } from "../../state/computer";
import { computerOf } from "../../state/computers";
import { openSheet, route } from "../../state/navigation";
import { isSelected, selected, selecting, toggleSelected } from "../../state/selection";
import * as later from "../later";
import { SelectionMenu } from "../menus/SelectionMenu";
import { SubjectMenu } from "../menus/SubjectMenu";
import { IconButton } from "../parts/IconButton";
import { below, type Point } from "../parts/placing";
import { useContextMenu } from "../parts/useContextMenu";
import { useSwipe } from "../parts/useSwipe";
import { RowText } from "./RowText";

const DEEPEST_INDENT = 3;
const LONGEST_SWIPE_PX = 140;

export function RosterRow({ computer: listedBy, subject, depth }: Row & { computer: Computer }) {
  const computer = (subject.origin?.node && computerOf(subject.id)) || listedBy;
  const openMenu = (at: Point) =>
    openSheet(
      isSelected(subject.id) && selected.value.length > 1 ? (
        <SelectionMenu at={at} />
      ) : (
        <SubjectMenu computer={computer} subject={subject} at={at} inRoster={!selecting.value} />
      ),
    );
  const menu = useContextMenu(openMenu);
  const swipe = useSwipe("left", () => openSheet(<later.ForkSheet computer={computer} source={subject} />));
  const pulled = Math.min(swipe.distance, LONGEST_SWIPE_PX);
  const shown = route.value;
  const current =
    shown.screen === "conversation" && shown.computer === computer.key && computer.subject(shown.id)?.id === subject.id;
  const hit = computer.hits.value.find(({ source }) => source === subject.id || source === subject.sessionId);
  const text = (
    <>
      {depth > 0 && <CornerDownRight class="branch" size={16} />}
      <RowText computer={computer} subject={subject} nested={depth > 0} guest={computer !== listedBy} hit={hit} />
    </>
  );
  const style = { translate: `${-pulled}px`, "--depth": Math.min(depth, DEEPEST_INDENT) };
  if (selecting.value)
    return (
      <li class="row" {...menu}>
        <label class="row-face" style={style}>
          <span class="row-text">{text}</span>
          <input
            type="checkbox"
            aria-label={subject.title}
            checked={isSelected(subject.id)}
            disabled={!subject.agent || !computer.owned.value}
            onChange={() => toggleSelected(subject.id)}
          />
        </label>
      </li>
    );
  return (
    <li class="row" {...(computer.can(subject, "fork") && swipe.handlers)} {...menu}>
      {pulled > 0 && (
        <div
          class={swipe.armed ? "swipe-action armed" : "swipe-action"}
          style={{ width: `${pulled}px` }}
          aria-hidden="true"
        >
          <GitFork size={20} />
          Fork
        </div>
      )}
      <div class="row-face" style={style}>
        <a
          class="row-text"
          href={conversationHash(computer.key, subject.id, hit?.branch ?? undefined, hit?.match?.id)}
          aria-current={current ? "page" : undefined}
          draggable={false}
        >
          {text}
        </a>
        {hit?.match && computer.can(subject, "fork") && (
          <later.ForkAtHit computer={computer} subject={subject} hit={hit} />
        )}
        <IconButton
          icon={Ellipsis}
          label={`Actions for ${subject.title}`}
          onClick={(event) => openMenu(below(event))}
        />
      </div>
    </li>
  );
}
