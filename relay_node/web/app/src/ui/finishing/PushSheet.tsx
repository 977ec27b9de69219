import { useState } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import { count, moment } from "../../logic/words";
import type { GitPushed } from "../../protocol";
import { detailsOf } from "../../protocol/errors";
import { closeSheet, openSheet } from "../../state/navigation";
import { Paths } from "../compare/Paths";
import { Callout } from "../parts/Callout";
import { Sheet } from "../parts/Sheet";
import { Waiting } from "../parts/Waiting";
import { PullRequestSheet } from "./PullRequestSheet";
import { Confirm, Guarded, Hooks, Output, Refusal, type Whose } from "./parts";
import { useConfirming } from "./useConfirming";

export function PushSheet({ computer, agent }: Whose) {
  const [remote, setRemote] = useState<string>();
  const [allowed, setAllowed] = useState<string>();
  const state = useConfirming(computer, "git.push", { agent, remote, confirm: allowed });
  const { preview, error, done } = state;
  const { remotes } = detailsOf(error);
  const level = done ?? (preview?.up_to_date && !preview.confirmation ? preview : undefined);
  if (level)
    return (
      <Sheet title={level.pushed ? "Pushed" : "Nothing to push"}>
        <p>
          <strong>{revealed(`${level.remote}/${level.remote_branch}`)}</strong> is up to date.
        </p>
        <Output text={level.output} />
        <div class="buttons">
          {level.link && (
            <button
              type="button"
              class="button"
              onClick={() => openSheet(<PullRequestSheet computer={computer} agent={agent} remote={remote} />)}
            >
              Pull request…
            </button>
          )}
          <button type="button" class="button primary" onClick={closeSheet}>
            Done
          </button>
        </div>
      </Sheet>
    );
  return (
    <Sheet title="Push">
      {remotes ? (
        remotes.map((name) => (
          <button key={name} type="button" class="button wide" onClick={() => setRemote(name)}>
            To {revealed(name)}…
          </button>
        ))
      ) : error && computer.online.value ? (
        <Refusal error={error} />
      ) : !preview ? (
        <Waiting computer={computer}>Asking the remote what it lacks…</Waiting>
      ) : (
        <>
          <Guarded preview={preview} allowed={allowed} onAllow={setAllowed} />
          <Outgoing preview={preview} />
          {preview.problem ? (
            <Callout tone="warning">{revealed(preview.problem)}</Callout>
          ) : (
            <Confirm
              {...state}
              label={preview.commit_count ? `Push ${count(preview.commit_count, "commit")}` : "Push"}
              disabled={Boolean(preview.confirmation && preview.confirmation !== allowed)}
              onClick={() => state.confirm({}, "The push is done.")}
            />
          )}
        </>
      )}
    </Sheet>
  );
}

function Outgoing({ preview }: { preview: GitPushed }) {
  const { branch, remote_branch, new_branch, addresses, commits, commit_count } = preview;
  return (
    <>
      <div>
        <strong>{revealed(branch)}</strong> goes to {new_branch ? "a new branch" : "the branch"}{" "}
        <strong>{revealed(remote_branch)}</strong> at <Paths paths={addresses} />
      </div>
      <Hooks hooks={preview.hooks} />
      {commits.length > 0 && (
        <ol class="panel commit-list" aria-label="Outgoing commits">
          {commits.map(({ id, subject, author, at }) => (
            <li key={id}>
              <span dir="auto">{revealed(subject)}</span>
              <small class="hint">
                <code>{id.slice(0, 8)}</code> · <bdi>{revealed(author)}</bdi> · {moment(at)}
              </small>
            </li>
          ))}
        </ol>
      )}
      {commit_count > commits.length && <p class="hint">And {count(commit_count - commits.length, "older commit")}.</p>}
    </>
  );
}
