import { useState } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import { detailsOf } from "../../protocol/errors";
import { Field, VERBATIM } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { Waiting } from "../parts/Waiting";
import { Confirm, Refusal, type Whose } from "./parts";
import { useConfirming } from "./useConfirming";

export function PullRequestSheet({ computer, agent, remote }: Whose & { remote?: string }) {
  const state = useConfirming(computer, "git.pull_request", { agent, remote });
  const { preview, error, done, failure } = state;
  const [title, setTitle] = useState<string>();
  const [body, setBody] = useState<string>();
  const [base, setBase] = useState("");
  const [draft, setDraft] = useState(false);
  const open = () =>
    state.confirm({ title: title?.trim(), body, base: base.trim() || undefined, draft }, "The pull request is open.");
  const { link } = detailsOf(failure);
  const result = done ?? (preview?.with_gh ? undefined : preview);
  return (
    <Sheet title="Pull request">
      {result ? (
        <>
          <p>
            {result.created
              ? "It is open."
              : result.exists
                ? "This branch has one already."
                : `gh is not logged in on ${computer.name}, so open it on the site.`}
          </p>
          <Page url={result.url} look="primary" label={result.exists ? "Show it" : "Go to the site"} />
        </>
      ) : error && computer.online.value ? (
        <Refusal error={error} />
      ) : !preview ? (
        <Waiting computer={computer}>Looking at the remote…</Waiting>
      ) : (
        <>
          <p>
            For <strong>{revealed(preview.branch)}</strong>, in <code>{preview.repository}</code>.
          </p>
          <Field label="Title">
            <input
              dir="auto"
              maxLength={250}
              value={title ?? preview.title}
              onInput={(event) => setTitle(event.currentTarget.value)}
            />
          </Field>
          <Field label="Description">
            <textarea
              rows={5}
              dir="auto"
              value={body ?? preview.body}
              onInput={(event) => setBody(event.currentTarget.value)}
            />
          </Field>
          <Field label="Into, if not the default branch">
            <input {...VERBATIM} value={base} onInput={(event) => setBase(event.currentTarget.value)} />
          </Field>
          <div class="panel">
            <Switch label="As a draft" on={draft} onToggle={setDraft} />
          </div>
          {link && <Page url={link} look="" label="Open it on the site instead" />}
          <Confirm {...state} label="Open the pull request" disabled={title?.trim() === ""} onClick={open} />
        </>
      )}
    </Sheet>
  );
}

function Page({ url, label, look }: { url: string; label: string; look: string }) {
  return (
    <>
      <p class="hint paths">{revealed(url)}</p>
      {/^https?:\/\//.test(url) && (
        <a class={`button wide ${look}`} href={url} target="_blank" rel="noopener noreferrer">
          {label}
        </a>
      )}
    </>
  );
}
