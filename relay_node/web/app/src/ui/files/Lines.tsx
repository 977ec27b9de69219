import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { unlessDropped } from "../../state/answers";
import { coloured, type Piece } from "../review/colours";
import { Pieces } from "../review/Pieces";

/** The browser lays out only the runs that are in view. */
const RUN_LINES = 100;
/** Past this, making an element of each word would hold the page up. */
const MAX_COLOURED_CHARACTERS = 300_000;

export function Lines({ text, path, marked }: { text: string; path: string; marked?: number }) {
  const lines = useMemo(() => text.replace(/\n$/, "").split("\n"), [text]);
  const [colours, setColours] = useState<Piece[][] | null>(null);
  useEffect(() => {
    // Whole lines only, so that what is coloured still holds when more has been read.
    const start = text.slice(0, text.lastIndexOf("\n", MAX_COLOURED_CHARACTERS) + 1);
    return unlessDropped(coloured(start, path), ({ result }) =>
      setColours(result?.slice(0, start.split("\n").length - 1) ?? null),
    );
  }, [text, path]);
  const element = useRef<HTMLDivElement>(null);
  const isThere = marked !== undefined && marked <= lines.length;
  useLayoutEffect(() => {
    element.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  }, [isThere]);
  const runs = useMemo(
    () =>
      Array.from({ length: Math.ceil(lines.length / RUN_LINES) }, (_, run) => (
        <div key={run}>
          {lines.slice(run * RUN_LINES, (run + 1) * RUN_LINES).map((line, index) => {
            const number = run * RUN_LINES + index + 1;
            return (
              <div key={number} data-number={number} aria-current={number === marked || undefined}>
                <Pieces pieces={colours?.[number - 1] ?? [{ text: line }]} />
              </div>
            );
          })}
        </div>
      )),
    [lines, colours, marked],
  );
  return (
    <div ref={element} class="file-lines" style={{ "--digits": String(lines.length).length }}>
      {runs}
    </div>
  );
}
