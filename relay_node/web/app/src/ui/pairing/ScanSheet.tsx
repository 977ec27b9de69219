import { useEffect, useRef, useState } from "preact/hooks";
import { type PairingLink, parseLink } from "../../protocol/links";
import { closeSheet } from "../../state/navigation";
import { ProblemCallout } from "../parts/Callout";
import { Sheet } from "../parts/Sheet";

const NO_CAMERA = {
  what: "The camera could not be used.",
  next: "Allow it in the browser's settings, or paste the link.",
};

export function ScanSheet({ onLink }: { onLink(link: PairingLink): void }) {
  const video = useRef<HTMLVideoElement>(null);
  const [state, setState] = useState<"looking" | "other code" | "failed">("looking");
  useEffect(() => {
    const stop = new AbortController();
    const onCode = (text: string) => {
      const link = parseLink(text);
      if (!link) return setState("other code");
      stop.abort();
      closeSheet();
      onLink(link);
    };
    // The decoder is large, and most people scan with the camera app.
    import("./scanner")
      .then(({ scan }) => scan(video.current as HTMLVideoElement, onCode, stop.signal))
      .catch(() => setState("failed"));
    return () => stop.abort();
  }, [onLink]);
  return (
    <Sheet title="Scan the code">
      {state === "failed" ? (
        <ProblemCallout problem={NO_CAMERA} />
      ) : (
        <>
          <video ref={video} class="viewfinder" muted playsInline aria-label="What the camera sees" />
          <p class="hint" role="status">
            {state === "looking"
              ? "Point the camera at the code on your computer."
              : "That code is not a pairing link."}
          </p>
        </>
      )}
    </Sheet>
  );
}
