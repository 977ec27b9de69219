import { useState } from "preact/hooks";
import { missingFolderIn, promptsIn } from "../../logic/refusals";
import { conversationHash } from "../../logic/routes";
import { othersOf } from "../../logic/sets";
import { called, isBusy } from "../../logic/subjects";
import { count } from "../../logic/words";
import type { Merged } from "../../protocol";
import { detailsOf, reasonOf } from "../../protocol/errors";
import { everyAgent } from "../../state/computers";
import { type Member, whereTheyAre } from "../../state/members";
import { closeSheet, go, openSheet, sheet } from "../../state/navigation";
import { type Previewing, usePreview } from "../../state/previews";
import { newRequestId } from "../../state/storage";
import { toastFailure } from "../../state/toasts";
import { Callout } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { useAction } from "../parts/useAction";
import { Waiting } from "../parts/Waiting";
import { RemoveSheet } from "../sheets/RemoveSheet";
import { AtPrompt } from "./AtPrompt";
import { Files } from "./Files";
import { FolderFailure } from "./MovedFolder";
import { Paths } from "./Paths";

const LACKING_SHOWN = 8;

interface Props extends Member {
  onChanged(): void;
  /** For a fork on another computer. `computer` is then its source's, where `agent` stands in for it. */
  far?: { fork: Member; merged(): void; resolve(): Promise<unknown> };
}

export function MergeSheet(props: Props) {
  const { computer, agent, onChanged } = props;
  const previewing = usePreview(computer, "worktree.merge", agent.id);
  const { preview, error, askAgain } = previewing;
  const found = () => {
    onChanged();
    askAgain();
  };
  return (
    <Sheet title={`Merge ${called(agent)}`}>
      {reasonOf(error) === "unresolved" ? (
        <Unfinished {...props} error={error} />
      ) : error && computer.online.value ? (
        <FolderFailure computer={computer} agent={agent.id} error={error} onFound={found} />
      ) : !preview ? (
        <Waiting computer={computer}>Looking at what would change…</Waiting>
      ) : preview.conflicts?.length ? (
        <Conflict {...props} files={preview.conflicts} />
      ) : (
        <Clean {...props} {...previewing} preview={preview} />
      )}
    </Sheet>
  );
}

function Clean({
  computer,
  agent,
  onChanged,
  far,
  preview,
  movedOn,
  confirm,
  askAgain,
}: Props & Previewing & { preview: Merged }) {
  const { guarded = [], overrides = [], lacking = [], file_count, mark, confirmation } = preview;
  // What was allowed is the files as they were then.
  const [allowedFor, setAllowedFor] = useState<string | null>();
  const allowed = Boolean(confirmation) && allowedFor === confirmation;
  const { busy, error, run } = useAction();
  const state = computer.subject(agent.id)?.state;
  const wait = reasonOf(error) === "working" || isBusy({ state });
  const pending = agent.worktree?.merge_waiting;
  const prompts = error ? promptsIn(error) : (agent.worktree?.merge_at_prompt ?? []);
  const barred = guarded.length > 0 && !allowed;
  const merge = (anyway: boolean) =>
    run(async () => {
      const own = sheet.peek();
      // An older node, which gives no mark, waits only while the request is open.
      const how = anyway
        ? { mark, despite_prompts: true }
        : !mark || far
          ? { wait, mark }
          : wait
            ? { later: true }
            : { mark };
      const params = { agent: agent.id, confirm: allowed ? confirmation : undefined, request_id: newRequestId() };
      const request = computer.link.repeat("worktree.merge", { ...params, ...how }).finally(onChanged);
      const failure = await request.then(
        () => far?.merged(),
        (error: unknown) => error,
      );
      if (sheet.peek() !== own) return toastFailure(request);
      if (missingFolderIn(failure) || reasonOf(failure) === "unresolved") return askAgain();
      const merged = await confirm(request);
      if (merged?.waiting) closeSheet();
      else if (merged) openSheet(<Done computer={computer} agent={far?.fork.agent ?? agent} merged={merged} />);
    });
  return (
    <>
      {lacking.length > 0 && (
        <Callout tone="warning">
          {preview.again
            ? "The source has lost work that was merged before. This brings it back:"
            : "The source has also lost work that was merged before. Merge once more after this to bring it back:"}
          <Paths paths={lacking} most={LACKING_SHOWN} />
        </Callout>
      )}
      <p>
        This changes {count(file_count, "file")} in <code>{computer.shortPath(preview.into)}</code>
        {far && ` on ${computer.name}`}, keeps what the source has done meanwhile, and commits nothing.
      </p>
      <Files computer={computer} agent={agent.id} of="merge" changes={preview} />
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
            <Switch
              label="I have read them, and allow them"
              on={allowed}
              onToggle={(on) => setAllowedFor(on ? confirmation : undefined)}
            />
          </div>
        </>
      )}
      <div class="confirm">
        {movedOn && !error && (
          <Callout tone="error">Nothing was merged: the files have changed. This is how it is now.</Callout>
        )}
        {prompts.length > 0 ? (
          <>
            <AtPrompt terminals={prompts} />
            <button type="button" class="button wide" aria-busy={busy} disabled={barred} onClick={() => merge(true)}>
              Merge anyway
            </button>
          </>
        ) : (
          <Failure error={error} />
        )}
        {wait && !far && (
          <p class="hint">More changes may come before the work stops. They are merged too, without being shown.</p>
        )}
        {!(pending && prompts.length > 0) && (
          <button
            type="button"
            class="button primary wide"
            aria-busy={busy}
            disabled={barred}
            onClick={() => merge(false)}
          >
            {busy && <span class="spinner" />}
            {wait ? "Merge when it is done" : "Merge"}
          </button>
        )}
      </div>
    </>
  );
}

export function Unfinished({ error, ...props }: Props & { error: unknown }) {
  return <Conflict {...props} unfinished files={detailsOf(error).files ?? []} />;
}

/** `unfinished` is after it has been asked, and has left markers. */
function Conflict({ far, files, unfinished, ...here }: Props & { files: string[]; unfinished?: boolean }) {
  const { computer, agent } = far?.fork ?? here;
  const paused = computer.subject(agent.id)?.state === "paused";
  const request = unfinished ? "it to finish" : "it to resolve them";
  const { busy, error, run } = useAction();
  const resolve = () =>
    run(async () => {
      if (paused) await computer.link.call("agent.resume", { agent: agent.id });
      await (far?.resolve() ?? computer.link.call("worktree.resolve", { agent: agent.id }));
      go(conversationHash(computer.key, agent.id));
    });
  return (
    <>
      <Callout tone="warning">
        {called(agent)} {unfinished ? "has left conflict markers in" : "and its source have changed the same lines of"}
        <Paths paths={files} />
      </Callout>
      <p>Nothing has been merged. The fork can resolve this in its own copy, and then you merge again.</p>
      <Failure error={error} about={{ computer, agent }} />
      <button type="button" class="button primary wide" aria-busy={busy} onClick={resolve}>
        {paused ? "Resume and ask" : "Ask"} {request}
      </button>
    </>
  );
}

function Done({ computer, agent, merged }: Member & { merged: Merged }) {
  const others = othersOf(agent, everyAgent());
  return (
    <Sheet title={`Merged ${called(agent)}`}>
      <p>
        {count(merged.file_count, "file")} changed in <code>{computer.shortPath(merged.into)}</code>. Nothing is
        committed, and the merge can be undone.
      </p>
      <div class="buttons">
        {others.length > 0 && (
          <button
            type="button"
            class="button"
            onClick={() => openSheet(<RemoveSheet members={whereTheyAre(others)} />)}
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
