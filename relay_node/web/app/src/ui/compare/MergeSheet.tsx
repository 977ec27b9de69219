import { useState } from "preact/hooks";
import { conversationHash } from "../../logic/routes";
import { revealed } from "../../logic/untrusted";
import { count } from "../../logic/words";
import type { Agent, Merged } from "../../protocol";
import { reasonOf } from "../../protocol/errors";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { membersOf } from "../../state/members";
import { closeSheet, go, openSheet } from "../../state/navigation";
import { newRequestId } from "../../state/storage";
import { Callout } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { useAction } from "../parts/useAction";
import { Waiting } from "../parts/Waiting";
import { ConfirmSheet } from "../sheets/ConfirmSheet";
import { RemoveSheet } from "../sheets/RemoveSheet";
import { Files } from "./Files";

interface Props {
  computer: Computer;
  agent: Agent;
  /** The forks that it was tried beside. */
  others: Agent[];
  onChanged(): void;
}

export function MergeSheet(props: Props) {
  const { computer, agent } = props;
  const { result: preview, error } = useAnswer(computer, "worktree.merge", { agent: agent.id, preview: true });
  return (
    <Sheet title={`Merge ${agent.name}`}>
      {!preview ? (
        <Waiting computer={computer} error={error}>
          Looking at what would change…
        </Waiting>
      ) : preview.conflicts?.length ? (
        <Conflict {...props} files={preview.conflicts} />
      ) : (
        <Clean {...props} preview={preview} />
      )}
    </Sheet>
  );
}

function Clean({ preview, ...props }: Props & { preview: Merged }) {
  const { computer, agent, onChanged } = props;
  const { guarded = [], overrides = [], files, file_count } = preview;
  const [allowed, setAllowed] = useState(false);
  const { busy, error, run } = useAction();
  const wait = reasonOf(error) === "working";
  const merge = () =>
    run(async () => {
      const confirm = allowed ? preview.confirmation : undefined;
      const merged = await computer.link.repeat("worktree.merge", {
        agent: agent.id,
        wait,
        confirm,
        request_id: newRequestId(),
      });
      onChanged();
      openSheet(<Done {...props} merged={merged} />);
    });
  return (
    <>
      <p>
        This changes {count(file_count, "file")} in <code>{computer.shortPath(preview.into)}</code>, keeps what the
        source has done meanwhile, and commits nothing.
      </p>
      <Files computer={computer} agent={agent.id} files={files} total={file_count} />
      {overrides.length > 0 && (
        <Callout tone="warning">
          Both sides changed these, and the fork's version wins: <Paths paths={overrides} />
        </Callout>
      )}
      {guarded.length > 0 && (
        <>
          <Callout tone="warning">
            These are harness settings or hooks, which can run commands without asking: <Paths paths={guarded} />
          </Callout>
          <div class="panel">
            <Switch label="I have read them, and allow them" on={allowed} onToggle={setAllowed} />
          </div>
        </>
      )}
      <div class="confirm">
        <Failure error={error} />
        <button
          type="button"
          class="button primary wide"
          aria-busy={busy}
          disabled={guarded.length > 0 && !allowed}
          onClick={merge}
        >
          {busy && <span class="spinner" />}
          {wait ? "Merge when it is done" : "Merge"}
        </button>
      </div>
    </>
  );
}

function Conflict({ computer, agent, files }: Props & { files: string[] }) {
  const { busy, error, run } = useAction();
  const resolve = () =>
    run(async () => {
      await computer.link.call("worktree.resolve", { agent: agent.id });
      go(conversationHash(computer.key, agent.id));
    });
  return (
    <>
      <Callout tone="warning">
        {agent.name} and its source have changed the same lines of <Paths paths={files} />
      </Callout>
      <p>Nothing has been merged. The fork can resolve this in its own copy, and then you merge again.</p>
      <Failure error={error} />
      <button type="button" class="button primary wide" aria-busy={busy} onClick={resolve}>
        Ask it to resolve them
      </button>
    </>
  );
}

function Done({ computer, agent, others, merged }: Props & { merged: Merged }) {
  return (
    <Sheet title={`Merged ${agent.name}`}>
      <p>
        {count(merged.file_count, "file")} changed in <code>{computer.shortPath(merged.into)}</code>. Nothing is
        committed, and the merge can be undone.
      </p>
      <div class="buttons">
        {others.length > 0 && (
          <button
            type="button"
            class="button"
            onClick={() => openSheet(<RemoveSheet members={membersOf(computer, others)} />)}
          >
            Discard the others
          </button>
        )}
        <button type="button" class="button primary" onClick={closeSheet}>
          Done
        </button>
      </div>
    </Sheet>
  );
}

export function UndoSheet({
  computer,
  id,
  name,
  onChanged,
}: {
  computer: Computer;
  id: string;
  name: string;
  onChanged(): void;
}) {
  const undo = () => computer.link.repeat("worktree.undo", { agent: id, request_id: newRequestId() }).then(onChanged);
  return (
    <ConfirmSheet title={`Undo the merge of ${name}?`} verb="Undo" action={undo}>
      Its changes are taken back out of the source's folder. What has been done there since is kept.
    </ConfirmSheet>
  );
}

function Paths({ paths }: { paths: string[] }) {
  return (
    <ul>
      {paths.map((path) => (
        <li key={path}>
          <code>{revealed(path)}</code>
        </li>
      ))}
    </ul>
  );
}
