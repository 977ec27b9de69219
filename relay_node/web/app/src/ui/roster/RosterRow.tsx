import { BellOff, CornerDownRight, Ellipsis, GitFork } from "lucide-preact";
import type { Row } from "../../logic/roster";
import { conversationHash } from "../../logic/routes";
import { age, harnessLabel, withoutMarks } from "../../logic/words";
import type { Computer } from "../../state/computer";
import { now } from "../../state/device";
import { openSheet, route } from "../../state/navigation";
import { IconButton } from "../parts/IconButton";
import { StateLabel } from "../parts/Status";
import { useSwipe } from "../parts/useSwipe";
import { ActionsSheet } from "../sheets/ActionsSheet";
import { ForkSheet } from "../sheets/ForkSheet";

const DEEPEST_INDENT = 3;
const LONGEST_SWIPE_PX = 140;

export function RosterRow({ computer, subject, depth }: Row & { computer: Computer }) {
  const swipe = useSwipe("left", () => openSheet(<ForkSheet computer={computer} source={subject} />));
  const pulled = Math.min(swipe.distance, LONGEST_SWIPE_PX);
  const shown = route.value;
  const current = shown.screen === "conversation" && shown.computer === computer.key && shown.id === subject.id;
  return (
    <li class="row" {...swipe.handlers}>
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
      <div class="row-face" style={{ translate: `${-pulled}px`, "--depth": Math.min(depth, DEEPEST_INDENT) }}>
        <a
          href={conversationHash(computer.key, subject.id)}
          aria-current={current ? "page" : undefined}
          draggable={false}
        >
          {depth > 0 && <CornerDownRight class="branch" size={16} />}
          <span class="row-title">
            <strong dir="auto">{subject.title}</strong>
            {computer.muted.value.includes(subject.id) && <BellOff size={13} role="img" aria-label="Muted" />}
            <time>{age(subject.updatedAt, now.value)}</time>
          </span>
          {subject.lastWords && (
            <span class="last-words" dir="auto">
              {withoutMarks(subject.lastWords)}
            </span>
          )}
          <span class="row-facts">
            <StateLabel state={subject.state} />
            <span>{harnessLabel(subject.cli)}</span>
            {!subject.agent && <span>Terminal</span>}
            {subject.agent?.worktree && <span>Isolated</span>}
            {subject.origin && <span class={depth > 0 ? "unseen" : "origin"}>Fork of {subject.origin.name}</span>}
          </span>
        </a>
        <IconButton
          icon={Ellipsis}
          label={`Actions for ${subject.title}`}
          onClick={() => openSheet(<ActionsSheet computer={computer} subject={subject} />)}
        />
      </div>
    </li>
  );
}
