import { useRef, useState } from "preact/hooks";
import { capabilityProblem, spawnProblem, viewerProblem } from "../../logic/problems";
import type { Progress, SpawnParams } from "../../protocol";
import { RelayError, reasonOf } from "../../protocol/errors";
import type { Computer } from "../../state/computer";
import { computerWith } from "../../state/computers";
import { go, openSheet, sheet } from "../../state/navigation";
import { announce, announceFailure, type Started, spawn } from "../../state/spawning";
import { useAction } from "../parts/useAction";
import { HeadsUpSheet } from "./HeadsUpSheet";

/** What the sheets that start an agent share. While there is an `obstacle`, they send nothing. */
export function useSpawn(computer: Computer, cli?: string) {
  const { busy, error, run } = useAction();
  const [progress, setProgress] = useState<Progress>();
  const first = useRef<(() => Promise<unknown>) | undefined>(undefined);
  const start = (params: SpawnParams, drafts: string[] = [], onStarted?: (started: Started) => void) =>
    run(async () => {
      setProgress(undefined);
      // The person may close the sheet and move on meanwhile. Then they are told, and not taken anywhere.
      const own = sheet.peek();
      await first.current?.();
      const started = await spawn(computer, params, drafts, setProgress).catch((failure: unknown) => {
        if (sheet.peek() !== own) announceFailure(computer, failure);
        throw failure;
      });
      onStarted?.(started);
      if (sheet.peek() === own) show(started);
      else announce(started);
    });
  return {
    start,
    first,
    busy,
    progress: busy ? progress : undefined,
    obstacle: computer.owned.value
      ? capabilityProblem(computer.description.value, cli, computer.key)
      : viewerProblem(computer.name),
    problem: error ? spawnProblem(error, computer.name, computer.key) : undefined,
    held: reasonOf(error) === "held",
    candidates: (error instanceof RelayError && error.details.candidates) || [],
  };
}

function show({ computer: key, id, hash, hasHeadsUp }: Started): void {
  go(hash);
  const computer = computerWith(key);
  if (hasHeadsUp && computer) openSheet(<HeadsUpSheet computer={computer} id={id} />);
}

export type Spawning = ReturnType<typeof useSpawn>;
