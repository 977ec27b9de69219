import { FileText, Folder, Lock, Paperclip, Search } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { bytes } from "../../logic/contents";
import { fileName } from "../../logic/paths";
import { revealed } from "../../logic/untrusted";
import type { FolderEntry } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { VERBATIM } from "../parts/Field";
import { Waiting } from "../parts/Waiting";

const TYPING_MS = 250;
const ICONS = { file: FileText, folder: Folder, closed: Lock };

interface Props {
  computer: Computer;
  source: string;
  path: string;
  search: string;
  onSearch(words: string): void;
  onOpen(path: string): void;
}

export function FolderView({ computer, source, path, search, onSearch, onOpen }: Props) {
  const [words, setWords] = useState(search.trim());
  useEffect(() => {
    const timer = setTimeout(() => setWords(search.trim()), TYPING_MS);
    return () => clearTimeout(timer);
  }, [search]);
  const { result, error } = useAnswer(computer, "file.list", { source, path, search: words, limit: words ? 100 : 500 });
  const attachments = result?.attachments ?? [];
  const row = (entry: FolderEntry) => <Row key={entry.path} entry={entry} isHit={Boolean(words)} onOpen={onOpen} />;
  return (
    <>
      <label class="file-search">
        <Search size={18} />
        <input
          type="search"
          aria-label="Find a file by name"
          placeholder="Find a file by name"
          maxLength={200}
          value={search}
          onInput={(event) => onSearch(event.currentTarget.value)}
          {...VERBATIM}
        />
      </label>
      <div class="file-scroller">
        {!result && (
          <Waiting computer={computer} error={error}>
            Looking…
          </Waiting>
        )}
        {result && <ul aria-label="Files">{[...result.entries, ...attachments].map(row)}</ul>}
        {result?.entries.length === 0 && attachments.length === 0 && (
          <p class="hint">{words ? "No file here has that in its name." : "This folder is empty."}</p>
        )}
        {result?.more && (
          <p class="hint">There are more. {words ? "Add a word, or search from a folder." : "Find one by name."}</p>
        )}
      </div>
    </>
  );
}

function Row({ entry, isHit, onOpen }: { entry: FolderEntry; isHit: boolean; onOpen(path: string): void }) {
  const { path, kind, size } = entry;
  const isAttachment = path.startsWith("/");
  const Icon = isAttachment ? Paperclip : ICONS[kind];
  const name = fileName(path);
  const where = isAttachment ? "Attached" : isHit && path.slice(0, -name.length);
  return (
    <li>
      {/* One that is closed opens too, to say why. */}
      <button type="button" class={kind} onClick={() => onOpen(kind === "folder" ? `${path}/` : path)}>
        <Icon size={19} />
        <span>
          <bdi>{revealed(name)}</bdi>
          {where && <small>{revealed(where)}</small>}
        </span>
        <small>{kind === "closed" ? "Closed" : typeof size === "number" && bytes(size)}</small>
      </button>
    </li>
  );
}
