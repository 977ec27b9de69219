// One file's patch as rows to draw: which line replaces which, and in which words the two differ.
import { diffArrays } from "diff";
import { type DiffLine, diffLines } from "../../logic/diff";
import type { Piece } from "./colours";

export interface Row {
  kind: DiffLine["kind"];
  /** Without its sign. */
  text: string;
  number?: number;
  hunk: number;
  /** The line that it replaces, or that replaces it. */
  partner?: Row;
  /** Where it is in `sides`. */
  at?: [side: number, line: number];
}

export interface Rows {
  rows: Row[];
  /** The old text and the new text of each hunk, which are coloured apart. */
  sides: string[];
}

export const SIGNS: Partial<Record<Row["kind"], string>> = { added: "+", removed: "-", context: " " };

const LONGEST_MARKED = 1_000;
const MOST_WORDS_CHANGED = 40;
const LEAST_IN_COMMON = 0.4;
const SAID_ABOVE = /^(diff --git|index |--- |\+\+\+ |(new|deleted) file mode 100644|similarity |rename |$)/;
const WORDS = /[\p{Ideographic}\p{sc=Hiragana}\p{sc=Katakana}]|[\p{L}\p{M}\p{N}_]+|\s+|./gsu;

export function rowsOf(patch: string): Rows {
  const rows: Row[] = [];
  const sides: string[][] = [];
  // A file that became a link has two patches. No line of a hunk starts like this.
  for (const part of patch.split(/(?<=\n)(?=diff --git )/)) {
    const body = part.startsWith("@@") ? 0 : part.indexOf("\n@@") + 1 || part.length;
    for (const text of part.slice(0, body).split("\n"))
      if (!SAID_ABOVE.test(text)) rows.push({ kind: "remark", text: plainly(text), hunk: -1 });
    for (const { kind, text, number } of body < part.length ? diffLines(part.slice(body)) : []) {
      if (kind === "hunk") sides.push([], []);
      const row: Row = { kind, text: SIGNS[kind] ? text.slice(1) : text, number, hunk: sides.length / 2 };
      const [old, fresh] = [sides.length - 2, sides.length - 1];
      for (const side of kind === "context"
        ? [old, fresh]
        : kind === "added"
          ? [fresh]
          : kind === "removed"
            ? [old]
            : [])
        row.at = [side, (sides[side]?.push(row.text) ?? 0) - 1];
      rows.push(row);
    }
  }
  pair(rows);
  return { rows, sides: sides.map((lines) => lines.join("\n")) };
}

function plainly(header: string): string {
  if (header.startsWith("Binary files ")) return "It is binary, or too large to show.";
  return header.replace(/ 120000$/, " 120000 (a link)").replace(/ 100755$/, " 100755 (executable)");
}

/** In a run of removed lines and the run of added ones after it, the first replaces the first, and so on. */
function pair(rows: Row[]): void {
  let removed: Row[] = [];
  let added = 0;
  for (const row of rows) {
    if (row.kind === "added") {
      row.partner = removed[added++];
      if (row.partner) row.partner.partner = row;
    } else if (row.kind !== "remark") {
      if (added > 0 || row.kind !== "removed") [removed, added] = [[], 0];
      if (row.kind === "removed") removed.push(row);
    }
  }
}

/** Cuts a row's pieces at the words that its partner lacks. Lines that have little in common get no marks. */
export function withMarks(row: Row, pieces: Piece[]): Piece[] {
  const { text, partner } = row;
  if (!partner || Math.max(text.length, partner.text.length) > LONGEST_MARKED) return pieces;
  const [old, fresh] = row.kind === "added" ? [partner.text, text] : [text, partner.text];
  const parts = diffArrays(old.match(WORDS) ?? [], fresh.match(WORDS) ?? [], { maxEditLength: MOST_WORDS_CHANGED });
  const common = (parts ?? []).flatMap((part) => (part.added || part.removed ? [] : part.value)).join("");
  if (!parts || common.trim().length < LEAST_IN_COMMON * Math.min(old.trim().length, fresh.trim().length))
    return pieces;
  const left = pieces.map((piece) => ({ ...piece })).reverse();
  const cut: Piece[] = [];
  for (const part of parts.filter((each) => !(row.kind === "added" ? each.removed : each.added))) {
    let length = part.value.join("").length;
    for (let piece = left.at(-1); piece && length > 0; piece = left.at(-1)) {
      const taken = piece.text.slice(0, length);
      cut.push({ ...piece, text: taken, marked: part.added || part.removed });
      length -= taken.length;
      piece.text = piece.text.slice(taken.length);
      if (!piece.text) left.pop();
    }
  }
  return cut;
}
