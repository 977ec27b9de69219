// An agent's folder, over its conversation, which so keeps its place.
import { ChevronLeft, FolderUp } from "lucide-preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { fileName, type Place } from "../../logic/paths";
import { revealed } from "../../logic/untrusted";
import { folderName } from "../../logic/words";
import { reasonOf } from "../../protocol/errors";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { IconButton } from "../parts/IconButton";
import { Sheet } from "../parts/Sheet";
import { Waiting } from "../parts/Waiting";
import { Folder } from "../text/FileLink";
import { FileView } from "./FileView";
import { FolderView } from "./FolderView";
import "./files.css";

/** A folder's `path` is empty, or ends in a slash. */
export interface Stop extends Place {
  search?: string;
  /** It comes from a message, which may give no more than a file's name. */
  guessed?: boolean;
}

interface Props {
  computer: Computer;
  source: string;
  cwd: string;
  place?: Place;
}

const above = (path: string): string => path.replace(/[^/]*\/?$/, "");

export function FilesSheet({ computer, source, cwd, place }: Props) {
  const [trail, setTrail] = useState<Stop[]>([place ? { ...place, guessed: true } : { path: "" }]);
  const here = trail.at(-1) ?? { path: "" };
  const path = here.path.startsWith(`${cwd}/`) ? here.path.slice(cwd.length + 1) : here.path;
  const isFolder = path === "" || path.endsWith("/");
  const isAttachment = path.startsWith("/");
  const go = (stop: Stop) => setTrail([...trail, stop]);
  const become = (stop: Stop) => setTrail(trail.with(-1, stop));
  const folder = useMemo(
    () => ({ path: cwd, open: (to: Place) => go({ ...to, path: beside(path, to.path), guessed: true }) }),
    [cwd, trail],
  );

  return (
    <Sheet title={revealed(fileName(path)) || "Files"}>
      <div class="files">
        <div class="whereabouts">
          {trail.length > 1 && (
            <IconButton icon={ChevronLeft} label="Back" onClick={() => setTrail(trail.slice(0, -1))} />
          )}
          <p>{revealed(computer.shortPath(isAttachment ? path : `${cwd}/${path}`))}</p>
          {path && (
            <IconButton
              icon={FolderUp}
              label="Open the folder above"
              onClick={() => go({ path: isAttachment ? "" : above(path) })}
            />
          )}
        </div>
        {isFolder ? (
          <FolderView
            key={`${trail.length}/${path}`}
            computer={computer}
            source={source}
            path={path}
            search={here.search ?? ""}
            onSearch={(search) => become({ ...here, search })}
            onOpen={(path) => go({ path })}
          />
        ) : (
          <Folder.Provider value={folder}>
            <Found key={`${trail.length}/${path}`} computer={computer} source={source} stop={here} become={become} />
          </Folder.Provider>
        )}
      </div>
    </Sheet>
  );
}

/** A link in a document starts from that document's folder. */
function beside(document: string, link: string): string {
  if (/^[/~]/.test(link)) return link;
  const parts: string[] = [];
  for (const part of (above(document) + link).split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== ".") parts.push(part);
  }
  return parts.join("/");
}

interface FoundProps {
  computer: Computer;
  source: string;
  stop: Stop;
  become(stop: Stop): void;
}

function Found({ computer, source, stop, become }: FoundProps) {
  const first = useAnswer(computer, "file.read", { source, path: stop.path });
  const isElsewhere = Boolean(stop.guessed) && reasonOf(first.error) === "no_such_file";
  const name = folderName(stop.path);
  const alike = useAnswer(computer, "file.list", { source, search: name.slice(0, 200), limit: 50 }, isElsewhere);
  const namesakes = alike.result?.entries.filter(({ path }) => folderName(path) === name) ?? [];
  const closest = namesakes.filter(({ path }) => `/${path}`.endsWith(`/${stop.path}`));
  useLayoutEffect(() => {
    if (reasonOf(first.error) === "folder") become({ path: `${stop.path}/` });
    else if (closest.length === 1 && closest[0]) become({ path: closest[0].path, line: stop.line });
    else if (namesakes.length > 0) become({ path: "", search: name });
  }, [first.error, alike.result]);
  if (first.result) return <FileView computer={computer} source={source} first={first.result} line={stop.line} />;
  return (
    <Waiting computer={computer} error={isElsewhere && !alike.result && !alike.error ? undefined : first.error}>
      Opening…
    </Waiting>
  );
}
