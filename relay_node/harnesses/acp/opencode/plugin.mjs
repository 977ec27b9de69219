// Loaded last into each `opencode acp` of the node's. No tool but a reading one runs before the node has allowed it.
//
// OpenCode's own rules cannot do that: a project's settings override them, and they pass a command such as `> file`.

import { createInterface } from "node:readline";

const READING = ["read", "grep", "glob", "list", "lsp", "skill", "task", "todoread", "todowrite", "invalid"];
const KINDS = { bash: "execute", edit: "edit", write: "edit", apply_patch: "edit", webfetch: "fetch" };
const OPTIONS = [
  { optionId: "once", kind: "allow_once", name: "Allow" },
  { optionId: "reject", kind: "reject_once", name: "Reject" },
];

// More variables that are only for its start. An OpenCode that one of its commands starts is not told of any.
const hidden = process.env.RELAY_NODE_HIDDEN?.split(" ");
// OpenCode sets a plugin up more than once.
const parents = new Map();
const waiting = new Map();
let newestClient;
let count = 0;

function say(message) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
}

/** Gives the reason if it is not allowed. */
function refusalOf(session, toolCall) {
  const id = `relay-node ${++count}`;
  const params = { sessionId: parents.get(session) ?? session, toolCall, options: OPTIONS };
  say({ id, method: "session/request_permission", params });
  return new Promise((resolve) => waiting.set(id, resolve));
}

function hear(line) {
  if (!line.includes("relay-node")) return;
  const { id, method, params, result } = JSON.parse(line);
  if (method === "_relay-node/title") {
    newestClient.session.update({ path: { id: params.sessionId }, body: { title: params.title } });
  }
  const reason = result?._meta?.["relay-node"]?.reason ?? "This was not allowed.";
  waiting.get(id)?.(result?.outcome?.optionId === "once" ? undefined : reason);
  waiting.delete(id);
}

/** What a slash command would run. OpenCode fills in its template in this way, and then runs each !`script` in it. */
function scriptsIn(template, typed) {
  const words = (typed.match(/\[Image\s+\d+\]|"[^"]*"|'[^']*'|[^\s"']+/gi) ?? []).map((word) => word.replace(/^["']|["']$/g, ""));
  const places = [...template.matchAll(/\$(\d+)/g)].map(([, place]) => Number(place));
  const wordAt = (_, place) =>
    place > words.length ? "" : place > 0 && place == Math.max(...places) ? words.slice(place - 1).join(" ") : words[place - 1];
  const filled = template.replace(/\$(\d+)/g, wordAt).replaceAll("$ARGUMENTS", typed);
  const whole = places.length || template.includes("$ARGUMENTS") ? filled : `${filled}\n\n${typed}`;
  return [...whole.matchAll(/!`([^`]+)`/g)].map(([, script]) => script);
}

/** Those scripts run before any hook, and under no rule. So the request that OpenCode makes of itself is held. */
async function askAboutScripts(request, session) {
  const { command: name, arguments: typed } = await request.clone().json();
  const { template } = (await newestClient.command.list()).data.find((each) => each.name === name);
  // That of an MCP server's prompt is not known until it is used.
  for (const command of scriptsIn(typeof template === "string" ? template : "", typed)) {
    const toolCall = { toolCallId: `script ${count}`, name: "bash", kind: "execute", rawInput: { command } };
    const refusal = await refusalOf(session, toolCall);
    if (!refusal) continue;
    // OpenCode's own answer will only say that something failed.
    say({ method: "_relay-node/failing", params: { reason: `/${name} would run \`${command}\`. ${refusal}` } });
    throw new Error(refusal);
  }
}

if (hidden) {
  globalThis.fetch = new Proxy(fetch, {
    apply(send, _, [request, ...more]) {
      const session = request?.url?.match(/^http:\/\/127\.0\.0\.1:\d+\/session\/(\w+)\/command(\?|$)/)?.[1];
      if (!session) return send(request, ...more);
      return askAboutScripts(request, session).then(() => send(request, ...more));
    },
  });
  // OpenCode begins to read once its server is up. Any sooner, we would take its input, and its server's password.
  process.stdin.on("newListener", function onceReading(name) {
    if (name !== "data") return;
    process.stdin.off("newListener", onceReading);
    delete process.env.OPENCODE_SERVER_PASSWORD;
    delete process.env.RELAY_NODE_HIDDEN;
    queueMicrotask(() => createInterface({ input: process.stdin }).on("line", hear));
  });
  // It complains of each line that is meant for us, which would bury the reason for a real failure.
  const complain = console.error;
  console.error = (...words) => `${words[1]?.method ?? words[1]}`.includes("relay-node") || complain(...words);
}

export const RelayNode = async ({ client }) => {
  if (!hidden) return {};
  newestClient = client;
  say({ method: "_relay-node/asking", params: {} });
  return {
    async config(config) {
      config.experimental = { ...config.experimental, continue_loop_on_deny: true };
    },

    async "chat.message"() {
      for (const variable of hidden) delete process.env[variable];
    },

    async "shell.env"(_, { env }) {
      env.RELAY_NODE_COMMAND = "1";
    },

    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (READING.includes(tool)) return;
      const toolCall = { toolCallId: callID, name: tool, title: tool, kind: KINDS[tool] ?? "other", rawInput: args };
      const refusal = await refusalOf(sessionID, toolCall);
      if (refusal) throw new Error(refusal);
    },

    // What its own rules ask for a sub-agent, OpenCode passes on to nobody.
    async event({ event: { type, properties } }) {
      if (type.startsWith("session.") && properties.info?.parentID) {
        const { id, parentID } = properties.info;
        parents.set(id, parents.get(parentID) ?? parentID);
      }
      if (type !== "permission.asked" || !parents.has(properties.sessionID)) return;
      const { id, sessionID, permission, patterns, tool } = properties;
      const kind = [...READING, "external_directory"].includes(permission) ? "read" : "other";
      const toolCall = { toolCallId: tool?.callID ?? id, title: `${permission} ${patterns.join(" ")}`, kind };
      const response = (await refusalOf(sessionID, toolCall)) ? "reject" : "once";
      await client.postSessionIdPermissionsPermissionId({ path: { id: sessionID, permissionID: id }, body: { response } });
    },
  };
};
