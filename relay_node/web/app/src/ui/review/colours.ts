// Syntax colours, as pieces of plain text with a kind. No markup is ever made from what a file holds.

export interface Piece {
  text: string;
  kind?: string;
  /** Among the words in which a line differs from the one that it replaces. */
  marked?: boolean;
}

export interface Question {
  id: number;
  path: string;
  texts: string[];
}

export interface Answer {
  id: number;
  /** By text and line, its pieces in JSON. */
  lines?: string[][];
}

const PATIENCE_MS = 20_000;
const MOST_CHARACTERS = 2_000_000;

const waiting = new Map<number, (lines: Answer["lines"]) => void>();
let worker: Worker | undefined;
let lastId = 0;

/** Each line's pieces, or null if the language is not known, the text is too much, or the colours did not load. */
export async function coloured(text: string, path: string): Promise<Piece[][] | null> {
  return (await colouredApart([text], path))?.[0]?.map(unpacked) ?? null;
}

/** For parts of one file with gaps between them. Each line is to be `unpacked`. */
export function colouredApart(texts: string[], path: string): Promise<Answer["lines"]> {
  if (texts.reduce((sum, { length }) => sum + length, 0) > MOST_CHARACTERS) return Promise.resolve(undefined);
  return new Promise((resolve) => {
    const id = ++lastId;
    const timer = setTimeout(giveUp, PATIENCE_MS);
    waiting.set(id, (lines) => {
      clearTimeout(timer);
      waiting.delete(id);
      resolve(lines);
    });
    worker ??= start();
    worker.postMessage({ id, path, texts } satisfies Question);
  });
}

export const unpacked = (line: string): Piece[] => JSON.parse(line);

function start(): Worker {
  const started = new Worker(new URL("./colouring.worker.ts", import.meta.url), { type: "module" });
  started.onmessage = ({ data }: MessageEvent<Answer>) => waiting.get(data.id)?.(data.lines);
  started.onerror = giveUp;
  return started;
}

function giveUp(): void {
  worker?.terminate();
  worker = undefined;
  for (const settle of [...waiting.values()]) settle(undefined);
}
