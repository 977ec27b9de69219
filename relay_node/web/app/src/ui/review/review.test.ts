import { expect, test } from "vitest";
import type { Message, TurnChanges } from "../../protocol";
import { endsOf } from "./ends";
import { linesOf, messageOf, rowsUnder } from "./notes";
import { rowsOf, withMarks } from "./rows";

const PATCH = `diff --git a/a.py b/a.py
old mode 100644
new mode 100755
index 1..2
--- a/a.py
+++ b/a.py
@@ -7,3 +7,3 @@ def f():
 keep \`\`\`
-total = price * 2
--- gone
+total = price * rate
+++ nothing alike
`;

test("a patch keeps lines that look like headers, and marks the words that differ", () => {
  const { rows, sides } = rowsOf(PATCH);
  const marked = rows.map((row) => withMarks(row, [{ text: row.text }]).filter((piece) => piece.marked));

  expect(rows.map(({ kind, number }) => `${kind} ${number ?? ""}`.trim()).join()).toBe(
    "remark,remark,hunk,context 7,removed 8,removed 9,added 8,added 9",
  );
  expect(marked.flat().map(({ text }) => text)).toEqual(["2", "rate"]);
  expect(sides[1]).toBe("keep ```\ntotal = price * rate\n++ nothing alike");
});

test("notes make one message with each place and its text, and stand only under the same lines", () => {
  const { rows } = rowsOf(PATCH);
  const range = { id: "1", path: "b.py", lines: linesOf(rows.slice(3, 7)), text: "Why? " };
  const removed = { id: "2", path: "a.py", lines: linesOf(rows.slice(5, 6)), text: "Keep it." };

  expect(messageOf([range, removed], "Thanks.")).toBe(
    [
      "My notes on the changes:",
      "a.py:9 (removed; numbered as it was)\n```diff\n--- gone\n```\nKeep it.",
      "b.py:7-8\n````diff\n keep ```\n-total = price * 2\n--- gone\n+total = price * rate\n````\nWhy?",
      "Thanks.",
    ].join("\n\n"),
  );
  expect([rowsUnder(range, rows), rowsUnder(range, rowsOf(PATCH.replace("rate", "tax")).rows)]).toEqual([
    [3, 6],
    undefined,
  ]);
});

test("a turn's line follows its last message, whoever began it, and a rewound turn has none", () => {
  const said = (id: string, at: number, forkable = false): Message => ({ id, role: "user", text: "", at, forkable });
  const turn = (id: string, message_id: string | null, began_at: number, ended_at: number, file_count = 1) =>
    ({ id, message_id, began_at, ended_at, file_count, known: true }) as TurnChanges;
  const messages = [said("tail", 5), said("b", 20, true), said("steer", 21), said("reply", 22), said("own", 24)];
  const turns = [turn("older", "a", 1, 6), turn("rewound", "x", 10, 12), turn("asked", "b", 20, 23)];

  const ends = endsOf(
    [...turns, turn("by itself", null, 23.5, 25), turn("talk", "c", 26, 27, 0)],
    [...messages, said("c", 26, true)],
  );

  expect([...ends].map(([message, { id }]) => `${id} at ${message}`).sort()).toEqual([
    "asked at reply",
    "by itself at own",
    "older at tail",
  ]);
});
