import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Tells the service worker what to keep. The names hold hashes, so every new build is a new worker. */
const listAppFiles = {
  name: "list-app-files",
  enforce: "post",
  generateBundle(_options, bundle) {
    const assets = Object.keys(bundle).filter((name) => name.startsWith("assets/"));
    const files = ["./", ...assets, ...readdirSync(here("public"))].sort();
    const worker = bundle["worker.js"];
    worker.code = `const APP_FILES=${JSON.stringify(files)};${worker.code}`;
  },
};

export default defineConfig({
  base: "./",
  plugins: [listAppFiles],
  resolve: { alias: { "sodium-universal": here("src/protocol/sodium.ts") } },
  build: {
    outDir: "../bundle",
    emptyOutDir: true,
    license: { fileName: "licenses.txt" },
    modulePreload: { polyfill: false },
    rolldownOptions: {
      input: { app: here("index.html"), worker: here("src/worker/worker.ts") },
      // A service worker controls only the folder that it is served from.
      output: { entryFileNames: ({ name }) => (name === "worker" ? "worker.js" : "assets/[name]-[hash].js") },
    },
  },
});
