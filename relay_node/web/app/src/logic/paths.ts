// Which words in a message name a file.

import { folderName } from "./words";

export interface Place {
  path: string;
  line?: number;
}

const PLACE = /^(?:file:\/\/)?([^:#?]+)(?:(?::|#L)(\d+)[-:\dLC]*)?$/;
/** With no folder before it, `os.path` looks just like a file's name. */
const COMMON_NAME =
  /^(?!console\.log$|\w+\.env$|[A-Z][a-z]+\.js$).*(\.([cm]?[jt]sx?|py|rs|go|rb|java|kt|swift|php|cs|c|h|[ch]pp|cc|sh|sql|s?css|html|vue|svelte|md|txt|log|csv|jsonc?|ya?ml|toml|ini|xml|lock|env|png|jpe?g|gif|webp|svg)|(Make|Docker)file)$/;
const WITH_FOLDER = /^(?!www\.)[^@].*\/(.*\.[a-z]\w*|)$|^\.\/./i;

/** `folder` is the agent's. A whole path elsewhere would only be refused. */
export function placeIn(words: string, folder: string, isTarget = false): Place | undefined {
  const [, written = "", line] = (words.length < 500 && PLACE.exec(words)) || [];
  const path = isTarget ? written.replaceAll("%20", " ") : written;
  const isPath = path.startsWith("/")
    ? path.startsWith(`${folder}/`) || ATTACHMENT.test(path)
    : isTarget || (!/[\s*"'`<>|$=,;]/.test(path) && (COMMON_NAME.test(path) || WITH_FOLDER.test(path)));
  return path && isPath ? { path, line: Number(line) || undefined } : undefined;
}

const ATTACHMENT = /^\/.*\/attachments\/[0-9a-f]{8}-([^/]+)$/;
const ATTACHED = "Attached file: ";

/** An attachment's is the name that it was sent under. */
export const fileName = (path: string): string => ATTACHMENT.exec(path)?.[1] ?? folderName(path);

/** Parts a message into the person's words and the files that the node has named after them. */
export function attachmentsIn(text: string): { words: string; files: { path: string; name: string }[] } {
  const lines = text.split("\n");
  const files = [];
  while (lines.at(-1)?.startsWith(ATTACHED)) {
    const [path, name] = ATTACHMENT.exec(lines.at(-1)?.slice(ATTACHED.length) ?? "") ?? [];
    if (!path || !name) break;
    files.unshift({ path, name });
    lines.pop();
  }
  return { words: files.length > 0 ? lines.join("\n").trimEnd() : text, files };
}
