// Runs off the page's thread, since a grammar can take seconds over text that was not written with it in mind.
import { createLowlight } from "lowlight";
import type { Answer, Piece, Question } from "./colours";
import { grammarFor } from "./languages";

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

const lowlight = createLowlight();

self.onmessage = async ({ data: { id, path, texts } }: MessageEvent<Question>) => {
  const lines = await colour(path, texts).catch(() => undefined);
  // A string crosses to the page far more cheaply than thousands of small objects, and is parsed where it is shown.
  self.postMessage({ id, lines: lines?.map((text) => text.map((line) => JSON.stringify(line))) } satisfies Answer);
};

async function colour(path: string, texts: string[]): Promise<Piece[][][] | undefined> {
  const grammar = grammarFor(path);
  if (!grammar) return undefined;
  if (!lowlight.listLanguages().includes(grammar.name)) lowlight.register(grammar.name, (await grammar.load()).default);
  return texts.map((text) => {
    const lines: Piece[][] = [[]];
    const walk = (node: Node, kind?: string): void => {
      if (node.type === "element") {
        const own = /hljs-(\w+)/.exec(String(node.properties.className))?.[1];
        for (const child of node.children) walk(child, own ?? kind);
      } else if (node.type === "text") {
        for (const [index, part] of node.value.split("\n").entries()) {
          if (index > 0) lines.push([]);
          if (part) lines.at(-1)?.push({ text: part, kind });
        }
      }
    };
    for (const node of lowlight.highlight(grammar.name, text).children) walk(node);
    return lines;
  });
}
