// One file's patch. Only the runs of rows near the screen are in the page; the others are boxes of their height.
import { Fragment, type VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { unlessDropped } from "../../state/answers";
import { newRequestId } from "../../state/storage";
import { colouredApart, type Piece, unpacked } from "./colours";
import { NoteBox } from "./NoteBox";
import { linesOf, MOST_LINES, type Note, rowsUnder } from "./notes";
import { Pieces } from "./Pieces";
import { type Row, rowsOf, SIGNS, withMarks } from "./rows";
import type { Notes } from "./useNotes";

const RUN_LENGTH = 10;
const RUNS_ALWAYS_DRAWN = 8;
const RUNS_A_FRAME = 2;
const LONGEST_COLOURED = 1_000;
const WIDEST_HANG = 12;
const LONGEST_SHOWN = 5_000;

interface Placed {
  note: Note;
  first: number;
  last: number;
}

export function PatchView({ path, patch, notes }: { path: string; patch: string; notes?: Notes }) {
  const { rows, sides } = useMemo(() => rowsOf(patch), [patch]);
  const [found, setFound] = useState<{ sides: string[]; lines?: string[][] }>();
  useEffect(
    () => unlessDropped(colouredApart(sides, path), ({ result }) => setFound({ sides, lines: result })),
    [sides, path],
  );
  const colours = found?.sides === sides ? found.lines : undefined;
  const placed = (notes?.all ?? []).flatMap((note): Placed[] => {
    const range = note.path === path ? rowsUnder(note, rows) : undefined;
    return range ? [{ note, first: range[0], last: range[1] }] : [];
  });

  const onClick = ({ target }: MouseEvent) => {
    const index = Number((target as Element).closest("[data-row]")?.getAttribute("data-row") ?? Number.NaN);
    const isSelectingText = getSelection()?.isCollapsed === false && !(target instanceof HTMLButtonElement);
    if (notes && rows[index] && !isSelectingText) tap(index, { path, rows, placed, notes });
  };
  const element = useRef<HTMLDivElement>(null);
  const near = useNearness(element, rows);
  const digits = useMemo(() => String(rows.reduce((most, row) => Math.max(most, row.number ?? 0), 0)).length, [rows]);
  const runs = useMemo(() => {
    const count = Math.ceil(rows.length / RUN_LENGTH);
    return Array.from({ length: count }, (_, run) => rows.slice(run * RUN_LENGTH, (run + 1) * RUN_LENGTH));
  }, [rows]);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions lint/a11y/useKeyWithClickEvents: each row has a button.
    <div ref={element} class="diff patch" style={{ "--digits": digits }} onClick={onClick}>
      {runs.map((own, run) => {
        const from = run * RUN_LENGTH;
        const here = placed.filter(({ first, last }) => first < from + RUN_LENGTH && last >= from);
        const always = runs.length <= RUNS_ALWAYS_DRAWN || here.some(({ note }) => note.id === notes?.open);
        return (
          <Run key={run} rows={own} near={near} always={always}>
            {() => <Rows rows={own} from={from} colours={colours} placed={here} notes={notes} />}
          </Run>
        );
      })}
    </div>
  );
}

/** A tap begins a note. While that is empty, another takes in the lines up to there, and one on its end drops it. */
function tap(
  index: number,
  { path, rows, placed, notes }: { path: string; rows: Row[]; placed: Placed[]; notes: Notes },
) {
  const empty = placed.find(({ note }) => note.id === notes.open && !note.text.trim());
  const [first, last] = [Math.min(index, empty?.first ?? index), Math.max(index, empty?.last ?? index)];
  if (empty && index >= empty.first && index <= empty.last) return notes.close();
  if (empty && rows[first]?.hunk === rows[last]?.hunk && last - first < MOST_LINES)
    return notes.write({ ...empty.note, lines: linesOf(rows.slice(first, last + 1)) });
  notes.write({ id: newRequestId(), path, lines: linesOf(rows.slice(index, index + 1)), text: "" });
}

interface Nearness {
  /** Returns the function that stops watching. */
  watch(box: Element, onChange: (isNear: boolean, height: number) => void): () => void;
  heightOf(rows: Row[]): number;
}

function useNearness(element: { current: HTMLElement | null }, rows: Row[]): Nearness | undefined {
  const [nearness, setNearness] = useState<Nearness>();
  const isLong = rows.length > RUN_LENGTH * RUNS_ALWAYS_DRAWN;
  useLayoutEffect(() => {
    if (!element.current || !isLong) return undefined;
    const { fontSize, lineHeight } = getComputedStyle(element.current);
    // A monospace letter is 0.6 of its height wide, and the numbers and margins take the room of nine.
    const columns = Math.max(element.current.clientWidth / (0.6 * Number.parseFloat(fontSize)) - 9, 10);
    const watchers = new Map<Element, Parameters<Nearness["watch"]>[1]>();
    // However fast it scrolls, a frame draws only a few runs.
    const due = new Set<Element>();
    let frame = 0;
    const drawSome = () => {
      for (const box of [...due].slice(0, RUNS_A_FRAME)) if (due.delete(box)) watchers.get(box)?.(true, 0);
      frame = due.size > 0 ? requestAnimationFrame(drawSome) : 0;
    };
    const observer = new IntersectionObserver(
      (entries) => {
        for (const { target, isIntersecting, boundingClientRect } of entries) {
          if (isIntersecting) due.add(target);
          else if (!due.delete(target)) watchers.get(target)?.(false, boundingClientRect.height);
        }
        if (frame === 0) frame = requestAnimationFrame(drawSome);
      },
      { root: element.current.closest(".scroller, .sheet-body"), rootMargin: "100% 0px" },
    );
    setNearness({
      watch(box, onChange) {
        watchers.set(box, onChange);
        observer.observe(box);
        return () => watchers.delete(box) && observer.unobserve(box);
      },
      heightOf: (some) =>
        Number.parseFloat(lineHeight) *
        some.reduce((sum, { text }) => sum + Math.ceil(Math.min(text.length || 1, LONGEST_SHOWN) / columns), 0),
    });
    return () => observer.disconnect();
  }, [isLong]);
  return nearness;
}

interface RunProps {
  rows: Row[];
  near?: Nearness;
  always: boolean;
  children(): VNode;
}

function Run({ rows, near, always, children }: RunProps) {
  const box = useRef<HTMLDivElement>(null);
  const [{ isNear, height }, setState] = useState<{ isNear: boolean; height?: number }>({ isNear: false });
  useLayoutEffect(() => {
    const onChange = (isNear: boolean, height: number) =>
      setState((last) => (last.isNear === isNear ? last : { isNear, height: height || last.height }));
    return box.current ? near?.watch(box.current, onChange) : undefined;
  }, [near]);
  const isDrawn = always || isNear;
  return (
    <div ref={box} style={{ height: isDrawn ? undefined : `${height ?? near?.heightOf(rows) ?? 0}px` }}>
      {isDrawn && children()}
    </div>
  );
}

interface RowsProps {
  rows: Row[];
  from: number;
  colours?: string[][];
  placed: Placed[];
  notes?: Notes;
}

function Rows({ rows, from, colours, placed, notes }: RowsProps) {
  const texts = useMemo(
    () => rows.map((row, at) => <Pieces key={at} pieces={piecesOf(row, colours)} />),
    [rows, colours],
  );
  return (
    <>
      {rows.map(({ kind, number, text }, at) => {
        const index = from + at;
        const isNoted = placed.some(({ first, last }) => first <= index && index <= last);
        const canNote = notes && SIGNS[kind];
        return (
          <Fragment key={index}>
            <div
              class={`${kind === "context" ? "unchanged" : kind}${isNoted ? " noted" : ""}`}
              data-row={canNote ? index : undefined}
            >
              {canNote ? (
                <button
                  type="button"
                  data-number={number}
                  aria-label={`Note on ${kind === "removed" ? "removed " : ""}line ${number}`}
                />
              ) : (
                <span data-number={number} />
              )}
              <b>{SIGNS[kind]}</b>
              <span style={{ "--hang": hangOf(text) }}>{texts[at]}</span>
            </div>
            {notes &&
              placed.map(({ note, last }) => last === index && <NoteBox key={note.id} note={note} notes={notes} />)}
          </Fragment>
        );
      })}
    </>
  );
}

/** What wraps goes on a little to the right of where its line begins. */
const hangOf = (text: string): number =>
  Math.min((/^[ \t]*/.exec(text)?.[0] ?? "").replaceAll("\t", "  ").length + 2, WIDEST_HANG);

function piecesOf(row: Row, colours?: string[][]): Piece[] {
  const { text, at, partner } = row;
  if (text.length > LONGEST_SHOWN) {
    const rest = ` … and ${(text.length - LONGEST_SHOWN).toLocaleString()} more characters`;
    return [{ text: text.slice(0, LONGEST_SHOWN) }, { text: rest, kind: "comment" }];
  }
  const line = at && text.length <= LONGEST_COLOURED ? colours?.[at[0]]?.[at[1]] : undefined;
  const coloured = line ? unpacked(line) : [];
  // What is shown is the file's text, whatever a grammar has made of it.
  const pieces = withMarks(row, coloured.map((piece) => piece.text).join("") === text ? coloured : [{ text }]);
  const ending = partner && !partner.text.endsWith("\r") ? "⟨CR⟩" : "";
  return !text.endsWith("\r")
    ? pieces
    : pieces.map((piece, index) =>
        index === pieces.length - 1 ? { ...piece, text: piece.text.slice(0, -1) + ending } : piece,
      );
}
