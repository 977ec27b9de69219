import { useRef, useState } from "preact/hooks";
import type { Progress } from "../../protocol";
import { RelayError } from "../../protocol/errors";
import type { Carrying } from "../../state/travel";

/** While `watch` has a parcel on its way, `sending` is its bar and a way to stop it. */
export function useSending() {
  const [share, setShare] = useState<number>();
  const stopping = useRef<AbortController | undefined>(undefined);
  function watch<T>(show: (progress: Progress) => void, work: (carrying: Carrying) => Promise<T>): Promise<T> {
    stopping.current = new AbortController();
    const onProgress: Carrying["onProgress"] = (progress) => {
      setShare(progress.share);
      show(progress);
    };
    return work({ onProgress, signal: stopping.current.signal }).finally(() => setShare(undefined));
  }
  const stop = () => stopping.current?.abort(new RelayError("spawn_failed", "You stopped the sending."));
  const sending = share !== undefined && share < 1 && (
    <div class="sending">
      <progress aria-label="Sent" value={share} />
      <button type="button" class="button quiet" onClick={stop}>
        Stop
      </button>
    </div>
  );
  return { watch, sending };
}
