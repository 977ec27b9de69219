// Writes the protocol's TypeScript types from its OpenRPC document. With --check, fails if they are stale.
import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const source = new URL("../../../../protocol/openrpc.json", import.meta.url);
const target = new URL("../src/protocol/types.ts", import.meta.url);
const { methods, components } = JSON.parse(readFileSync(source, "utf8"));

const record = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const signature = (method) => record({ params: method["x-params"], result: method.result.schema });
const protocol = record({
  methods: { title: "Methods", ...record(Object.fromEntries(methods.map((each) => [each.name, signature(each)]))) },
  error: { title: "ErrorCode", enum: Object.keys(components.errors) },
  event: { $ref: "#/components/schemas/NumberedEvent" },
  held: { $ref: "#/components/schemas/Held" },
  push: { $ref: "#/components/schemas/PushNotice" },
});

const declarations = await compile({ ...protocol, components: { schemas: components.schemas } }, "Protocol", {
  additionalProperties: false,
  ignoreMinAndMaxItems: true,
  bannerComment: "// Generated from protocol/openrpc.json by `npm run types`. Do not edit.",
});
const changes = methods.filter((method) => method["x-changes"]).map(({ name }) => `  "${name}",\n`);
const types = `${declarations}
/** The methods that take a request id. */
export const CHANGES: readonly (keyof Methods)[] = [
${changes.join("")}];
`;

if (!process.argv.includes("--check")) {
  writeFileSync(target, types);
} else if (readFileSync(target, "utf8") !== types) {
  console.error("src/protocol/types.ts is stale. Run `npm run types`.");
  process.exit(1);
}
