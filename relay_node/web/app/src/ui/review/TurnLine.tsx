import { ChevronRight, FileDiff } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { changesHash } from "../../logic/routes";
import { count } from "../../logic/words";
import type { TurnChanges } from "../../protocol";
import type { Thread } from "../../state/thread";
import { LineCounts } from "../text/Diff";
import { endsOf } from "./ends";
import { useSettling, useTurns } from "./useTurns";
import "./review.css";

/** Keeps a thread's `turnEnds` up to date, and draws nothing. */
export function FollowTurns({ thread }: { thread: Thread }) {
  const turns = useTurns(thread.computer, thread.id, useSettling(thread.computer, thread.id));
  const messages = thread.messages.value;
  useEffect(() => {
    if (turns.length > 0) thread.turnEnds.value = endsOf(turns, messages);
  }, [thread, turns, messages]);
  return null;
}

export function TurnLine({ thread, turn }: { thread: Thread; turn: TurnChanges }) {
  return (
    <a class="turn-line" href={changesHash(thread.computer.key, thread.id, turn.id)}>
      <FileDiff size={16} />
      {turn.known ? (
        <span>
          {count(turn.file_count, "file")}, <LineCounts added={turn.added} removed={turn.removed} />
        </span>
      ) : (
        "No checkpoint"
      )}
      {turn.inexact && <span class="tag">Inexact</span>}
      {turn.others.length > 0 && <span class="tag">Not alone</span>}
      <ChevronRight size={16} />
    </a>
  );
}
