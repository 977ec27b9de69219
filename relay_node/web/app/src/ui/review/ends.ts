import type { Message, TurnChanges } from "../../protocol";

/** A harness may save its last words a moment after it has said that the turn is over. */
const LAG_SECONDS = 2;

/** By the id of its last message, each turn that has something to show. One that was rewound has no message here. */
export function endsOf(turns: TurnChanges[], messages: Message[]): Map<string, TurnChanges> {
  const positions = new Map(messages.flatMap(({ id, joined = [] }, at) => [id, ...joined].map((each) => [each, at])));
  const ends = new Map<string, TurnChanges>();
  let next = messages.length;
  for (const turn of turns.toReversed()) {
    const { message_id: opener, began_at: began } = turn;
    const ended = turn.ended_at ?? Number.POSITIVE_INFINITY;
    // Its opener may be further back than is loaded, or the harness may have begun it.
    const start = positions.get(opener ?? "") ?? messages.findIndex(({ at }) => at && at >= began && at <= ended);
    if (start < 0 || start >= next) continue;
    const isLater = ({ forkable, at }: Message) => (forkable ? !at || at > ended : (at ?? 0) > ended + LAG_SECONDS);
    const after = messages.slice(start + 1, next).findIndex(isLater);
    const last = messages[after < 0 ? next - 1 : start + after];
    if (last && turn.ended_at && (turn.file_count > 0 || turn.inexact || !turn.known)) ends.set(last.id, turn);
    next = start;
  }
  return ends;
}
