import { effect, untracked } from "@preact/signals";
import { visible } from "./device";

/** Runs `task` now and then again after each pause, but only while the app is in view and `wanted()`. */
export function poll(task: () => Promise<unknown>, pauseMs: number, wanted: () => boolean): () => void {
  return effect(() => {
    if (!visible.value || !wanted()) return undefined;
    let timer: ReturnType<typeof setTimeout> | undefined;
    let stopped = false;
    const run = async () => {
      await task().catch(() => {}); // The next round tries again, and a lost connection is shown elsewhere.
      if (!stopped) timer = setTimeout(run, pauseMs);
    };
    untracked(run);
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  });
}
