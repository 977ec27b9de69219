// What `terminals status`, `install` and `uninstall` offer at the computer.
import { ChevronRight } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { harnessesOf } from "../../logic/problems";
import { count, folderName, harnessLabel } from "../../logic/words";
import type { HarnessSharing, OpenTerminal, Sharing } from "../../protocol";
import { type Answer, unlessDropped } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { closeSheet, openSheet } from "../../state/navigation";
import { Callout, Sentence } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";
import { Waiting } from "../parts/Waiting";
import { ConfirmSheet } from "../sheets/ConfirmSheet";

const FILES_UNFOLDED = 2;
const WRITES = new Map([
  ["claude", "A mod in its `skills` folder, and a hook in its `settings.json`"],
  ["codex", "Nothing: its terminals already use one server"],
  ["pi", "An extension in its `extensions` folder"],
]);

export function SharingSheet({ computer }: { computer: Computer }) {
  const { result: status, error } = useStatus(computer);
  const { busy, error: failure, run } = useAction();
  const [written, setWritten] = useState<Sharing>();
  if (written) return <Outcome computer={computer} done={written} />;
  const install = (label: string, look: string) => (
    <button
      type="button"
      class={`button ${look}`}
      aria-busy={busy}
      disabled={!computer.online.value}
      onClick={() => run(() => change(computer, "terminal.install").then(setWritten))}
    >
      {busy && <span class="spinner" />}
      {label}
    </button>
  );
  return (
    <Sheet title={`Terminals on ${computer.name}`}>
      {status ? (
        <>
          <OpenTerminals computer={computer} status={status} />
          {status.installed ? (
            <div class="field">
              <span>Installed</span>
              <Setup computer={computer} sharing={status} />
            </div>
          ) : (
            <Proposal computer={computer} />
          )}
          <Failure error={failure} />
          <div class="buttons">
            {(status.installed || status.harnesses.some(({ files }) => files?.length)) && (
              <button type="button" class="button" onClick={() => askToUninstall(computer)}>
                Uninstall…
              </button>
            )}
            {!status.installed
              ? install("Install", "primary")
              : status.harnesses.some(({ shared }) => !shared) && install("Install again", "")}
          </div>
        </>
      ) : (
        <Waiting computer={computer} error={error}>
          Looking…
        </Waiting>
      )}
    </Sheet>
  );
}

/** Asked again whenever a terminal comes or goes. */
function useStatus(computer: Computer) {
  const [answer, setAnswer] = useState<Answer<Sharing>>({});
  const online = computer.online.value;
  const here = computer.terminals.seen.value.flatMap(({ entry, presence }) => (presence === "here" ? entry.id : []));
  useEffect(() => {
    if (!online) return undefined;
    return unlessDropped(computer.link.call("terminal.status", {}), (outcome) => {
      if (outcome.result) computer.noteSharing(outcome.result.installed);
      setAnswer(outcome);
    });
  }, [computer, online, here.sort().join()]);
  return answer;
}

async function change(computer: Computer, method: "terminal.install" | "terminal.uninstall"): Promise<Sharing> {
  const done = await computer.link.call(method, {});
  computer.noteSharing(done.installed);
  return done;
}

function askToUninstall(computer: Computer): void {
  openSheet(
    <ConfirmSheet
      title="Stop sharing terminals?"
      verb="Uninstall"
      action={() => change(computer, "terminal.uninstall")}
      onDone={(done) => openSheet(<Outcome computer={computer} done={done} />)}
    >
      All that was written for it on {computer.name} is removed, for every installation there. Open terminals carry on,
      and can still be read and forked from here.
    </ConfirmSheet>,
  );
}

function Proposal({ computer }: { computer: Computer }) {
  const present = harnessesOf(computer.description.value);
  return (
    <>
      <p>
        A session that you start in a terminal stays live there, while you answer its prompts, message it and stop it
        from here.
      </p>
      <div class="field">
        <span>What is written on {computer.name}</span>
        <ul class="panel">
          {[...WRITES]
            .filter(([cli]) => present.includes(cli))
            .map(([cli, what]) => (
              <Line key={cli} title={harnessLabel(cli)} detail={what} />
            ))}
          <Line title="relay-node" detail="`terminals.json`, which tells a terminal where the node is" />
        </ul>
        <p class="hint">
          Uninstalling removes it all. To share just one session, start it with{" "}
          <code>relay-node run {[...WRITES.keys()].find((cli) => present.includes(cli)) ?? "claude"}</code>.
        </p>
      </div>
    </>
  );
}

function Outcome({ computer, done }: { computer: Computer; done: Sharing }) {
  const failed = done.harnesses.filter((each) => each.failed);
  return (
    <Sheet title={done.installed ? "Sharing is on" : "Sharing is off"}>
      {failed.length > 0 && (
        <Callout tone="warning">
          It did not work for {failed.map(({ cli }) => harnessLabel(cli)).join(" or ")}. The reason is below.
        </Callout>
      )}
      <p>
        {done.installed ? "This is what was written" : "What was ours has been taken out of these places"} on{" "}
        {computer.name}.
      </p>
      <Setup computer={computer} sharing={done} />
      <button type="button" class="button primary wide" onClick={closeSheet}>
        Done
      </button>
    </Sheet>
  );
}

function Setup({ computer, sharing: { installed, harnesses, files = [] } }: { computer: Computer; sharing: Sharing }) {
  const short = (paths: string[] = []) => paths.map((path) => computer.shortPath(path));
  const line = ({ cli, shared, detail, files: own }: HarnessSharing) => (
    <Line
      key={cli}
      title={harnessLabel(cli)}
      detail={computer.shortPath(detail)}
      files={short(own)}
      shared={installed ? shared : undefined}
    />
  );
  return (
    <ul class="panel" aria-label="Set-up">
      {harnesses.map(line)}
      {files.length > 0 && <Line title="relay-node" files={short(files)} />}
    </ul>
  );
}

function OpenTerminals({ computer, status: { installed, terminals } }: { computer: Computer; status: Sharing }) {
  // Until it is installed, the reason is the same for all, and is what the sheet is about.
  const listed = terminals.filter(({ id }) => id || installed);
  const line = ({ id, session_id, name, cli, cwd, why_not }: OpenTerminal) => (
    <Line
      key={id ?? session_id}
      title={name}
      detail={`${harnessLabel(cli)} in ${folderName(cwd)}. ${computer.shortPath(why_not ?? "")}`}
      shared={Boolean(id)}
    />
  );
  if (listed.length === 0) return installed ? <p class="hint">No terminal is open now.</p> : null;
  return (
    <div class="field">
      <span>Open now</span>
      <ul class="panel" aria-label="Open now">
        {listed.map(line)}
      </ul>
    </div>
  );
}

interface LineProps {
  title: string;
  detail?: string;
  files?: string[];
  shared?: boolean;
}

function Line({ title, detail, files = [], shared }: LineProps) {
  const paths = files.map((file) => (
    <small key={file} class="path">
      {file}
    </small>
  ));
  return (
    <li class="sharing-line">
      <p>
        <span dir="auto">{title}</span>
        {shared !== undefined && <span class={shared ? "tag good" : "tag"}>{shared ? "Shared" : "Not shared"}</span>}
      </p>
      {detail && (
        <small>
          <Sentence text={detail} />
        </small>
      )}
      {files.length > FILES_UNFOLDED ? (
        <details>
          <summary>
            {count(files.length, "file")}
            <ChevronRight class="chevron" size={14} />
          </summary>
          {paths}
        </details>
      ) : (
        paths
      )}
    </li>
  );
}
