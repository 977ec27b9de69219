import { expect, test } from "vitest";
import { attachmentsIn, fileName, placeIn } from "./paths";

const attached = "/home/a b/.relay-node/agents/a-1/attachments/0123abcd-build.log";

test("paths are told from other words with dots and slashes", () => {
  const paths = ["src/a.zig", "README.md", "./run", "docs/", "/project/bin/x", "app/[id]/page.tsx", ".env", "Makefile"];
  const others = ["os.path", "and/or", "console.log", "process.env", "Node.js", "/etc/passwd", "/project2/a.py"];
  others.push("1/2.5", "https://a.b/c.md", "cat a.py", "*.py", "@scope/a.js/", "www.a.b/c.d", "/", "");
  expect([...paths, ...others].filter((words) => placeIn(words, "/project"))).toEqual(paths);
  for (const words of ["a.py:12", "a.py:12:3", "a.py#L12", "a.py#L12-L20", "a.py:12-20"])
    expect(placeIn(words, "/project")).toEqual({ path: "a.py", line: 12 });
});

test("only the node's last lines are attachments", () => {
  const files = [{ path: attached, name: "build.log" }];
  expect(attachmentsIn(`see\n\nAttached file: ${attached}`)).toEqual({ words: "see", files });
  expect(attachmentsIn(`Attached file: ${attached}`)).toEqual({ words: "", files });
  for (const words of ["Attached file: /etc/passwd", `Attached file: ${attached}\nand more `])
    expect(attachmentsIn(words)).toEqual({ words, files: [] });
});

test("only an attachment's name loses its prefix", () => {
  expect([attached, "attachments/0123abcd-a.log"].map(fileName)).toEqual(["build.log", "0123abcd-a.log"]);
});
