// Fails if the committed bundle is not what the source builds, or if the first screen is over its budget.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "vite";

const FIRST_SCREEN_BYTES = 120_000;

function filesIn(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map((entry) => join(entry.parentPath, entry.name));
  return new Map(paths.map((path) => [relative(folder, path), readFileSync(path)]));
}

const scratch = mkdtempSync(join(tmpdir(), "bundle-"));
await build({ logLevel: "warn", build: { outDir: scratch } });
const built = filesIn(scratch);
rmSync(scratch, { recursive: true });

const committed = filesIn(fileURLToPath(new URL("../../bundle", import.meta.url)));
const same = (name) => built.has(name) && committed.get(name)?.equals(built.get(name));
const stale = [...new Set([...built.keys(), ...committed.keys()])].filter((name) => !same(name));
if (stale.length > 0) {
  console.error(`The bundle is stale (${stale.join(", ")}). Run \`npm run build\`.`);
  process.exitCode = 1;
}

const page = built.get("index.html").toString();
const firstScreen = [...built].filter(([name]) => name === "index.html" || page.includes(`"./${name}"`));
const bytes = firstScreen.reduce((sum, [, content]) => sum + gzipSync(content).length, 0);
console.log(`First screen: ${(bytes / 1000).toFixed(1)} kB gzipped, of at most ${FIRST_SCREEN_BYTES / 1000}.`);
if (bytes > FIRST_SCREEN_BYTES) process.exitCode = 1;
