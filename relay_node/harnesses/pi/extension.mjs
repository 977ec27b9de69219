// What relay-node needs from Pi and its RPC mode does not offer: permissions, message ids, and a place in the tree.
// It is loaded with `-e` for one process, and installs nothing.

import { randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const NAME = "relay-node";
const READING_TOOLS = ["read", "grep", "find", "ls"];
const EDITING_TOOLS = ["edit", "write"];
// A file in one of these can make git or a harness run code, so editing it is as good as running a command.
const GUARDED_FOLDERS = [".git", ".pi", ".claude", ".codex"];
const DISMISSED = { select: undefined, confirm: false, input: undefined, editor: undefined };

// Pi loads an extension afresh for each conversation. A level that was narrowed must not fall back to the flag.
const lasting = (globalThis[Symbol.for(NAME)] ??= {});

export default function (pi) {
  pi.registerFlag(`${NAME}-permissions`, { type: "string", description: "read-only, ask, edit or full" });
  pi.registerFlag(`${NAME}-report`, { type: "string", description: "In a terminal: a file for the session id" });
  pi.registerFlag(`${NAME}-off-limits`, { type: "string", description: "Folders not to edit, as a JSON list" });
  pi.registerFlag(`${NAME}-writable`, { type: "string", description: "More places to edit, as a JSON list" });
  const writable = () => JSON.parse(pi.getFlag(`${NAME}-writable`) ?? "[]");
  const offLimits = () => JSON.parse(pi.getFlag(`${NAME}-off-limits`) ?? "[]");
  const level = () => lasting.level ?? pi.getFlag(`${NAME}-permissions`);
  const report = () => pi.getFlag(`${NAME}-report`);
  const prompts = [];
  let announcedId;
  let restoreDialogs;

  function offerReadingTools() {
    // Pi searches and lists with its shell, which a read-only agent does not have.
    if (level() === "read-only") pi.setActiveTools([...new Set([...pi.getActiveTools(), ...READING_TOOLS])]);
  }

  pi.on("session_start", (event, ctx) => {
    endTornLine(ctx.sessionManager.getSessionFile());
    offerReadingTools();
    if (report()) replaceFile(report(), ctx.sessionManager.getSessionId());
    else if (event.reason === "startup") restoreDialogs = dismissDialogs(ctx.ui);
  });

  // Pi blocks the call if this throws.
  pi.on("tool_call", async ({ toolName: tool, input }, ctx) => {
    // Another extension may have put a tool of its own under a built-in name.
    const builtIn = pi.getAllTools().find(({ name }) => name === tool)?.sourceInfo.source === "builtin";
    const edits = builtIn && EDITING_TOOLS.includes(tool);
    const target = edits ? realTarget(input.path, ctx.cwd) : undefined;
    if (offLimits().some((folder) => target?.startsWith(folder + path.sep))) {
      return { block: true, reason: `That is your source's folder. Make the change in your own, ${ctx.cwd}.` };
    }
    const inDoubt = edits && !target && offLimits().length > 0;
    if ((level() === "full" && !inDoubt) || (builtIn && READING_TOOLS.includes(tool))) return;
    if (level() === "read-only") return { block: true, reason: "You are read-only: only reading tools may run." };
    // The node has resolved the other places. Doing it again would follow a link that has since taken a place's name.
    const places = () => [fs.realpathSync.native(ctx.cwd), ...writable()];
    if (level() === "edit" && target && places().some((place) => isOrdinaryFileIn(place, target))) return;
    const { allow, reason } = await (report() ? askInTerminal : askNode)(ctx, { tool, input, builtIn, target });
    if (allow !== true) return { block: true, reason: reason || "The owner did not allow this." };
  });

  // Pi makes up an entry's id as it saves it, and tells no one. So each message carries an id of ours.
  pi.on("input", ({ text, source }) => {
    prompts.push({ text, id: source === "rpc" ? announcedId : undefined });
  });
  pi.on("message_end", ({ message }, ctx) => {
    if (message.role === "assistant") {
      return { message: { ...message, relayNode: { id: randomUUID(), window: ctx.model?.contextWindow } } };
    }
    if (message.role === "user") {
      // Without a match, Pi has expanded a template or a skill, and -1 picks the newest prompt.
      const [prompt] = prompts.splice(prompts.findIndex(({ text }) => text === message.content[0]?.text), 1);
      return { message: { ...message, relayNode: { id: prompt?.id ?? randomUUID() } } };
    }
  });

  const orders = {
    async open({ leaf }, ctx) {
      if (leaf !== undefined && leaf !== ctx.sessionManager.getLeafId()) await moveTo(leaf, pi, ctx);
      recordProfile(pi, ctx);
      restoreDialogs?.();
    },
    announce({ id }) {
      announcedId = id;
    },
    brief({ text }) {
      pi.sendMessage({ customType: NAME, content: text, display: true });
    },
    deliver() {
      // Only a new run takes the prompts that an aborted or failed one left in Pi's queue.
      const content = "The next message was sent before your last turn stopped.";
      pi.sendMessage({ customType: NAME, content, display: false }, { triggerTurn: true });
    },
    permit(order) {
      lasting.level = order.level;
      offerReadingTools();
    },
  };
  pi.registerCommand(NAME, {
    description: "Used by relay-node itself",
    async handler(json, ctx) {
      const order = JSON.parse(json);
      await orders[order.do](order, ctx);
    },
  });
}

async function askNode(ctx, call) {
  return JSON.parse((await ctx.ui.input(NAME, JSON.stringify(call), { signal: ctx.signal })) ?? "{}");
}

async function askInTerminal(ctx, { tool, input, builtIn }) {
  const detail = builtIn && tool === "bash" ? input.command : JSON.stringify(input, null, 2);
  return { allow: await ctx.ui.confirm(`Allow ${tool}?`, detail, { signal: ctx.signal }) };
}

/** The file that a write to `given` would change, read as Pi reads a path. Undefined if that is in doubt. */
function realTarget(given, cwd) {
  const spelled = given.replace(/^@/, "").replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ");
  const expanded = spelled.replace(/^~(?=$|\/)/, () => os.homedir());
  if (expanded.split("/").includes("..")) return undefined; // After a link, `..` is not what it seems.
  const absolute = path.resolve(cwd, expanded);
  try {
    let existing = absolute;
    while (!fs.lstatSync(existing, { throwIfNoEntry: false })) existing = path.dirname(existing);
    return path.join(fs.realpathSync.native(existing), path.relative(existing, absolute));
  } catch {
    return undefined; // Such as a link to a file that does not exist yet.
  }
}

function isOrdinaryFileIn(place, target) {
  const steps = path.relative(place, target).split(path.sep);
  return !steps.some((step) => step === ".." || GUARDED_FOLDERS.includes(step.toLowerCase()));
}

/** Go on from the entry `leaf`, or from the very start if it is null. */
async function moveTo(leaf, pi, ctx) {
  // Pi saves no move: it takes the last entry for the leaf. Nor will it stop on a user's message. An anchor does both.
  const tree = ctx.sessionManager;
  if (leaf === null) tree.resetLeaf();
  else tree.branch(leaf);
  pi.appendEntry(NAME);
  const anchor = tree.getLeafId();
  tree.resetLeaf(); // Pi rebuilds what the model sees only when the leaf changes.
  const { cancelled } = await ctx.navigateTree(anchor);
  if (cancelled) throw new Error("another extension cancelled the move to that point of the conversation");
}

/** Pi does not record what its flags chose, and its own setters would also rewrite the person's settings. */
function recordProfile(pi, { sessionManager: tree, model }) {
  const saved = tree.buildSessionContext();
  if (saved.model?.provider !== model.provider || saved.model?.modelId !== model.id) {
    tree.appendModelChange(model.provider, model.id);
  }
  if (saved.thinkingLevel !== pi.getThinkingLevel()) tree.appendThinkingLevelChange(pi.getThinkingLevel());
}

/** Pi reads no answer until it has started, so a dialog that another extension opens before then would never close. */
function dismissDialogs(ui) {
  const original = { ...ui };
  for (const [dialog, answer] of Object.entries(DISMISSED)) ui[dialog] = async () => answer;
  return () => Object.keys(DISMISSED).forEach((dialog) => (ui[dialog] = original[dialog]));
}

/** Pi would glue its next entry to a line that a crash left unfinished, and then forget all that came before it. */
function endTornLine(file) {
  const size = file && fs.statSync(file, { throwIfNoEntry: false })?.size;
  if (!size) return;
  const last = Buffer.alloc(1);
  const descriptor = fs.openSync(file, "a+");
  fs.readSync(descriptor, last, 0, 1, size - 1);
  if (last.toString() !== "\n") fs.writeSync(descriptor, "\n");
  fs.closeSync(descriptor);
}

function replaceFile(file, text) {
  fs.writeFileSync(`${file}.new`, text);
  fs.renameSync(`${file}.new`, file);
}
