import { useEffect, useState } from "preact/hooks";
import type { TurnChanges } from "../../protocol";
import { unlessDropped } from "../../state/answers";
import type { Computer } from "../../state/computer";

/** It changes whenever the files of an agent or a terminal may have settled anew. */
export function useSettling(computer: Computer, id: string): number {
  const [round, setRound] = useState(0);
  useEffect(
    () =>
      computer.listen(({ event }) => {
        if (event.type === "events.lost" || (event.type === "turn.ended" && event.agent_id === id))
          setRound((last) => last + 1);
      }),
    [computer, id],
  );
  return round;
}

/** None if the node is too old to have any, or this device may only watch. */
export function useTurns(computer: Computer, id: string, round: number): TurnChanges[] {
  const [turns, setTurns] = useState<TurnChanges[]>([]);
  const wanted = computer.commandable.value;
  useEffect(() => {
    if (!wanted) return undefined;
    return unlessDropped(computer.link.call("turn.list", { source: id }), ({ result }) => result && setTurns(result));
  }, [computer, id, round, wanted]);
  return turns;
}
