import { readdirSync, readFileSync } from "node:fs";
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

/** Vite leaves what a worker imports out of the list of licences. */
const addWorkerLicences = {
  name: "add-worker-licences",
  generateBundle: {
    order: "post",
    handler(_options, bundle) {
      for (const name of ["highlight.js", "lowlight", "devlop"]) {
        const folder = here(`node_modules/${name}`);
        const read = (file) => readFileSync(`${folder}/${file}`, "utf8");
        const { version, license } = JSON.parse(read("package.json"));
        const text = read(readdirSync(folder).find((file) => /^license$/i.test(file)));
        bundle["licenses.txt"].source += `\n## ${name} - ${version} (${license})\n\n${text.trim()}\n`;
      }
    },
  },
};

export default defineConfig({
  base: "./",
  plugins: [listAppFiles, addWorkerLicences],
  resolve: { alias: { "sodium-universal": here("src/protocol/sodium.ts") } },
  // Outside `assets`, so that the service worker does not fetch every language ahead.
  worker: {
    format: "es",
    rolldownOptions: {
      output: { entryFileNames: "colours/[name]-[hash].js", chunkFileNames: "colours/[name]-[hash].js" },
    },
  },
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
