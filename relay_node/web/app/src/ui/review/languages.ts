// Each grammar is a file of its own, fetched when a file in its language is first shown.
import type { LanguageFn } from "highlight.js";

type Grammar = [endings: string, load: () => Promise<{ default: LanguageFn }>];

const GRAMMARS: Record<string, Grammar> = {
  bash: ["sh bash zsh bashrc zshrc env", () => import("highlight.js/lib/languages/bash")],
  cpp: ["c h cc cpp cxx hh hpp ino", () => import("highlight.js/lib/languages/cpp")],
  csharp: ["cs", () => import("highlight.js/lib/languages/csharp")],
  dart: ["dart", () => import("highlight.js/lib/languages/dart")],
  dockerfile: ["dockerfile containerfile", () => import("highlight.js/lib/languages/dockerfile")],
  elixir: ["ex exs", () => import("highlight.js/lib/languages/elixir")],
  go: ["go", () => import("highlight.js/lib/languages/go")],
  haskell: ["hs", () => import("highlight.js/lib/languages/haskell")],
  ini: ["ini toml cfg conf properties editorconfig", () => import("highlight.js/lib/languages/ini")],
  java: ["java", () => import("highlight.js/lib/languages/java")],
  json: ["json jsonc jsonl webmanifest ipynb", () => import("highlight.js/lib/languages/json")],
  kotlin: ["kt kts", () => import("highlight.js/lib/languages/kotlin")],
  lua: ["lua", () => import("highlight.js/lib/languages/lua")],
  makefile: ["makefile mk", () => import("highlight.js/lib/languages/makefile")],
  markdown: ["md markdown mdx", () => import("highlight.js/lib/languages/markdown")],
  perl: ["pl pm", () => import("highlight.js/lib/languages/perl")],
  php: ["php", () => import("highlight.js/lib/languages/php")],
  python: ["py pyi", () => import("highlight.js/lib/languages/python")],
  r: ["r", () => import("highlight.js/lib/languages/r")],
  ruby: ["rb rake gemfile rakefile", () => import("highlight.js/lib/languages/ruby")],
  rust: ["rs", () => import("highlight.js/lib/languages/rust")],
  scala: ["scala sbt", () => import("highlight.js/lib/languages/scala")],
  scss: ["css scss less", () => import("highlight.js/lib/languages/scss")],
  sql: ["sql", () => import("highlight.js/lib/languages/sql")],
  swift: ["swift", () => import("highlight.js/lib/languages/swift")],
  typescript: ["ts tsx mts cts js jsx mjs cjs", () => import("highlight.js/lib/languages/typescript")],
  xml: ["xml html htm svg vue svelte plist", () => import("highlight.js/lib/languages/xml")],
  yaml: ["yaml yml", () => import("highlight.js/lib/languages/yaml")],
};

/** By the ending of a file's name, or by all of it. */
export function grammarFor(path: string): { name: string; load: Grammar[1] } | undefined {
  const ending = path.toLowerCase().split(/[./]/).at(-1) ?? "";
  const [name, grammar] = Object.entries(GRAMMARS).find(([, [endings]]) => endings.split(" ").includes(ending)) ?? [];
  return name && grammar ? { name, load: grammar[1] } : undefined;
}
