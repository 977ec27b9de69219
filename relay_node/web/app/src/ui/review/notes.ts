// Notes on the lines of a diff, and the one message that they make.
import { type Row, SIGNS } from "./rows";

export interface Note {
  id: string;
  path: string;
  /** A copy, since the file may change before the note is sent. */
  lines: Pick<Row, "kind" | "number" | "text">[];
  text: string;
}

export const MOST_LINES = 200;
const LINES_QUOTED = 30;
const CHARACTERS_QUOTED = 500;

export const linesOf = (rows: Row[]): Note["lines"] =>
  rows.filter(({ kind }) => SIGNS[kind]).map(({ kind, number, text }) => ({ kind, number, text: clipped(text) }));

const clipped = (text: string): string =>
  text.length > CHARACTERS_QUOTED ? `${Array.from(text.slice(0, CHARACTERS_QUOTED)).slice(0, -1).join("")}…` : text;

/** The first and the last row of a note, if this diff has those lines at those numbers. */
export function rowsUnder({ lines }: Note, rows: Row[]): [number, number] | undefined {
  const [first = -1, last = -1] = [lines[0], lines.at(-1)].map((line) =>
    rows.findIndex(
      (row) =>
        row.number === line?.number &&
        (row.kind === "removed") === (line?.kind === "removed") &&
        clipped(row.text) === line?.text,
    ),
  );
  return first >= 0 && last >= first ? [first, last] : undefined;
}

/** By the numbers in the new file, unless all of its lines were removed. */
export function placeOf({ path, lines }: Note): string {
  const present = lines.filter(({ kind }) => kind !== "removed");
  const numbers = (present.length > 0 ? present : lines).map(({ number }) => number);
  const range = [...new Set([numbers[0], numbers.at(-1)])].join("-");
  return `${path}:${range}${present.length > 0 ? "" : " (removed; numbered as it was)"}`;
}

export function quoteOf({ lines }: Note): string {
  const all = lines.map(({ kind, text }) => SIGNS[kind] + text.replace(/\r$/, ""));
  const half = LINES_QUOTED / 2;
  return (all.length > LINES_QUOTED ? [...all.slice(0, half), "…", ...all.slice(-half)] : all).join("\n");
}

export const inOrder = (notes: Note[]): Note[] =>
  notes.toSorted((a, b) => a.path.localeCompare(b.path) || (a.lines[0]?.number ?? 0) - (b.lines[0]?.number ?? 0));

/** `root` is given if the agent works in a folder below it. */
export function messageOf(notes: Note[], closing: string, root?: string): string {
  const parts = inOrder(notes).map((note) => {
    const quote = quoteOf(note);
    const fence = "`".repeat(Math.max(2, ...(quote.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
    return `${placeOf(note)}\n${fence}diff\n${quote}\n${fence}\n${note.text.trim()}`;
  });
  const opening = `My notes on the changes${root ? `, with paths from ${root}` : ""}:`;
  return [opening, ...parts, closing.trim()].filter(Boolean).join("\n\n");
}
