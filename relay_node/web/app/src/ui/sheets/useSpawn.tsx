import { useRef, useState } from "preact/hooks";
import { capabilityProblem, spawnProblem, viewerProblem } from "../../logic/problems";
import type { Progress, Spawned, SpawnParams } from "../../protocol";
import { detailsOf, reasonOf } from "../../protocol/errors";
import type { Computer } from "../../state/computer";
import { computerWith } from "../../state/computers";
import { draftsAt, type SentDrafts } from "../../state/drafts";
import { go, openSheet, sheet } from "../../state/navigation";
import { announce, announceFailure, type Started, spawn, welcome } from "../../state/spawning";
import { newRequestId } from "../../state/storage";
import { useAction } from "../parts/useAction";
import { HeadsUpSheet } from "./HeadsUpSheet";

/** Another computer, and how a fork gets there. */
export interface Far {
  to: Computer;
  fork(
    params: SpawnParams & { request_id: string },
    onProgress: (progress: Progress) => void,
    drafts: SentDrafts,
  ): Promise<Spawned>;
}

/** What the sheets that start an agent share. While there is an `obstacle`, they send nothing. */
export function useSpawn(source: Computer, cli?: string, far?: Far) {
  const computer = far?.to ?? source;
  const { busy, error, run } = useAction();
  const [progress, setProgress] = useState<Progress>();
  const first = useRef<(() => Promise<unknown>) | undefined>(undefined);
  const start = (params: SpawnParams, drafts: string[] = [], onStarted?: (started: Started) => void) =>
    run(async () => {
      setProgress(undefined);
      // The person may close the sheet and move on meanwhile. Then they are told, and not taken anywhere.
      const own = sheet.peek();
      await first.current?.();
      const sent = draftsAt(drafts);
      const carried = far?.fork({ ...params, request_id: newRequestId() }, setProgress, sent);
      const starting =
        carried?.then((made) => welcome(computer, made, sent)) ?? spawn(computer, params, drafts, setProgress);
      const started = await starting.catch((failure: unknown) => {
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
    candidates: detailsOf(error).candidates ?? [],
  };
}

function show({ computer: key, id, hash, hasHeadsUp }: Started): void {
  go(hash);
  const computer = computerWith(key);
  if (hasHeadsUp && computer) openSheet(<HeadsUpSheet computer={computer} id={id} />);
}

export type Spawning = ReturnType<typeof useSpawn>;
