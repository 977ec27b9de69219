import { Sparkles } from "lucide-preact";
import { useState } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import { count } from "../../logic/words";
import type { CommitParams, Committed } from "../../protocol";
import { draftsAt, offerDraft, spendDrafts, useDraft } from "../../state/drafts";
import { closeSheet, openSheet } from "../../state/navigation";
import { newRequestId } from "../../state/storage";
import { Callout, Sentence } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Field, VERBATIM } from "../parts/Field";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { useAction } from "../parts/useAction";
import { Waiting } from "../parts/Waiting";
import { CommitFiles } from "./CommitFiles";
import { PushSheet } from "./PushSheet";
import { Confirm, Guarded, Hooks, Output, Warnings, type Whose } from "./parts";
import { useConfirming } from "./useConfirming";

export function CommitSheet({ computer, agent, onChanged }: Whose & { onChanged?(): void }) {
  const key = `${computer.key}/${agent}/commit`;
  const [message, setMessage] = useDraft(key);
  const [typedBranch, setBranch] = useState("");
  const [paths, setPaths] = useState<string[]>();
  const [whole, setWhole] = useState(false);
  const [allowed, setAllowed] = useState<string>();
  const params: CommitParams = { agent, paths, whole };
  const state = useConfirming(computer, "git.commit", params, paths?.length !== 0);
  const { preview, error, done } = state;
  const drafting = useAction();
  if (done) return <Done computer={computer} agent={agent} done={done} />;
  if (!preview || (error && !paths))
    return (
      <Sheet title="Commit">
        <Waiting computer={computer} error={error}>
          Looking at what would go in…
        </Waiting>
      </Sheet>
    );
  const branch = typedBranch.trim() || undefined;
  const ticked = paths ?? preview.files.map(({ path }) => path);
  const warnings = preview.warnings?.filter(({ code }) => !(branch && code === "no_branch"));
  const draft = () =>
    drafting.run(async () => {
      const sent = await computer.link.repeat("git.draft", { agent, paths, whole, request_id: newRequestId() });
      const turn = await computer.link.call("agent.wait", { agent: sent.agent_id, message_id: sent.message_id });
      if (turn.outcome !== "completed" || !turn.reply.trim()) throw new Error(turn.problem ?? "It gave no message.");
      offerDraft(key, turn.reply.trim().replace(/^```\w*\n([\s\S]*)\n```$/, "$1"));
    });
  const commit = () => {
    const sent = draftsAt([key]);
    state.confirm({ message, branch, confirm: allowed }, "The commit is made.", () => {
      spendDrafts(sent);
      onChanged?.();
    });
  };
  return (
    <Sheet title="Commit">
      <p>
        To <strong>{revealed(branch ?? preview.branch ?? "no branch")}</strong> in{" "}
        <code>{computer.shortPath(preview.folder)}</code>. Your other edits and staged work stay as they are.
      </p>
      <Hooks hooks={[...(branch ? preview.branch_hooks : []), ...preview.hooks]} />
      <Guarded preview={preview} allowed={allowed} onAllow={setAllowed} />
      <CommitFiles {...{ computer, agent, preview, params, ticked }} onChange={setPaths} />
      <Failure error={error} onRetry={() => setPaths(undefined)} />
      {preview.problem && (
        <Callout tone="info">
          <Sentence text={revealed(preview.problem)} />
        </Callout>
      )}
      {(whole || preview.files.some(({ part }) => part === "agent_lines")) && (
        <div class="panel">
          <Switch
            label="Commit shared files whole"
            hint="With your changes to files that you both changed"
            on={whole}
            onToggle={setWhole}
          />
        </div>
      )}
      <Warnings notices={warnings} />
      <Field label="Message">
        <textarea rows={4} dir="auto" value={message} onInput={(event) => setMessage(event.currentTarget.value)} />
      </Field>
      {computer.subject(agent) && preview.file_count > 0 && (
        <button type="button" class="button quiet draft-message" aria-busy={drafting.busy} onClick={draft}>
          {drafting.busy ? <span class="spinner" /> : <Sparkles size={16} />} Ask the agent to draft it
        </button>
      )}
      <Failure error={drafting.error} />
      <Field label="New branch, if you want one">
        <input {...VERBATIM} value={typedBranch} onInput={(event) => setBranch(event.currentTarget.value)} />
      </Field>
      {preview.author && (
        <p class="hint">
          {preview.signed ? "Signed, by" : "By"} {revealed(preview.author)}.
        </p>
      )}
      <Confirm
        {...state}
        label={`Commit ${count(paths?.length ?? preview.file_count, "file")}`}
        disabled={
          !message.trim() ||
          drafting.busy ||
          Boolean(preview.problem) ||
          Boolean(preview.confirmation && preview.confirmation !== allowed)
        }
        onClick={commit}
      />
    </Sheet>
  );
}

function Done({ done, ...whose }: Whose & { done: Committed }) {
  return (
    <Sheet title="Committed">
      <p>
        <code>{done.commit?.slice(0, 8)}</code> on <strong>{revealed(done.branch ?? "no branch")}</strong> has{" "}
        {count(done.file_count, "file")}.
      </p>
      <Output text={done.output} />
      <Warnings notices={done.warnings} />
      <div class="buttons">
        <button type="button" class="button" onClick={closeSheet}>
          Done
        </button>
        <button type="button" class="button primary" onClick={() => openSheet(<PushSheet {...whose} />)}>
          Push…
        </button>
      </div>
    </Sheet>
  );
}
