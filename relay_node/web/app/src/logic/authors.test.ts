import { expect, test } from "vitest";
import { isMisattributed, wordsOf } from "./authors";

test("only the writer's own name and its tasks' are its to sign with", () => {
  const authors = ["A-01", "A-01/tests", "A-012", "A-02/tests", "owner"];
  expect(authors.filter((author) => isMisattributed({ author, writer: "A-01" }))).toEqual(authors.slice(2));
});

test("mail loses its header and one level of quoting", () => {
  expect(wordsOf("@a", "[relay-node] Mail from @a:\n\n> one\n>\n> > two\n")).toBe("one\n\n> two");
});

test("nothing is left out of the node's own words, or of mail in another shape", () => {
  expect(wordsOf("relay-node", "[relay-node] Changed:\n> notes.md")).toBe("Changed:\n> notes.md");
  expect(wordsOf("@a", "[relay-node] Mail\n> one\ntwo")).toBe("Mail\n> one\ntwo");
});

test("a message from a workspace loses only its header", () => {
  expect(wordsOf("lead through Agent Relay", "Message from lead through Agent Relay:\n\n> one")).toBe("> one");
});
