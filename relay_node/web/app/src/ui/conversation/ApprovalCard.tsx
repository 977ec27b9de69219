import { Hand } from "lucide-preact";
import { useState } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import type { AnswerParams, Approval } from "../../protocol";
import type { Computer } from "../../state/computer";
import { useDraft } from "../../state/drafts";
import { Failure } from "../parts/Failure";
import { useAction } from "../parts/useAction";
import { Diff } from "../text/Diff";
import { Markdown } from "../text/Markdown";
import { Questions } from "./Questions";

export type Answer = Omit<AnswerParams, "id">;

const TITLES: Record<Approval["kind"], string> = {
  command: "Run this command?",
  edit: "Make this edit?",
  tool: "Use this tool?",
  plan: "Carry out this plan?",
  question: "A question for you",
};

export function ApprovalCard({ computer, approval }: { computer: Computer; approval: Approval }) {
  const { busy, error, run } = useAction();
  const answer = (given: Answer) => run(() => computer.link.call("approval.answer", { id: approval.id, ...given }));
  const title = TITLES[approval.kind] ?? "Allow this?";
  const draftKey = `${computer.key}/approval/${approval.id}`;
  return (
    <section class="approval" aria-label={title}>
      <h2>
        <Hand size={17} />
        {title}
      </h2>
      {approval.kind !== "question" && <Request approval={approval} />}
      <Failure error={error} />
      <fieldset class="stack" disabled={busy || !computer.commandable.value}>
        {approval.kind === "question" ? (
          <Questions questions={approval.questions ?? []} draftKey={draftKey} onAnswer={answer} />
        ) : (
          <Decision kind={approval.kind} draftKey={draftKey} onAnswer={answer} />
        )}
      </fieldset>
      {!computer.commandable.value && (
        <p class="hint">
          {computer.owned.value ? `You can answer when ${computer.name} is back.` : "Only an owner can answer."}
        </p>
      )}
    </section>
  );
}

/** All of it, never shortened or scrolled out of sight. */
function Request({ approval: { kind, summary, detail, diff, cwd, reason } }: { approval: Approval }) {
  if (kind === "plan") return <Markdown text={detail || summary} />;
  // The summary repeats the detail, but its first words can matter, as in "Run outside the sandbox".
  const lead = kind === "command" ? summary.split(": ")[0] : summary;
  return (
    <>
      {lead && lead !== "Run" && <p class="lead">{revealed(lead)}</p>}
      {detail && !(diff && summary.endsWith(detail)) && <pre class="exact">{revealed(detail)}</pre>}
      {diff && <Diff diff={diff} />}
      {cwd && !diff && <p class="hint">In {revealed(cwd)}</p>}
      {reason && <p class="hint">The agent says: {reason}</p>}
    </>
  );
}

function Decision({
  kind,
  draftKey,
  onAnswer,
}: {
  kind: Approval["kind"];
  draftKey: string;
  onAnswer(answer: Answer): void;
}) {
  const [reason, setReason] = useDraft(draftKey);
  const [explaining, setExplaining] = useState(reason !== "");
  const isPlan = kind === "plan";
  return (
    <>
      {explaining && (
        <textarea
          rows={2}
          aria-label="What to do instead"
          placeholder="What should it do instead?"
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
      )}
      <div class="buttons">
        <button
          type="button"
          class="button"
          onClick={() => onAnswer({ decision: "deny", reason: reason.trim() || undefined })}
        >
          {isPlan ? "Keep planning" : "Deny"}
        </button>
        <button type="button" class="button primary" onClick={() => onAnswer({ decision: "allow" })}>
          {isPlan ? "Approve" : "Allow"}
        </button>
      </div>
      <div class="buttons lesser">
        {!explaining && (
          <button type="button" class="button quiet" onClick={() => setExplaining(true)}>
            {isPlan ? "Ask for changes" : "Deny with a note"}
          </button>
        )}
        {!isPlan && (
          <button type="button" class="button quiet" onClick={() => onAnswer({ decision: "allow_session" })}>
            Allow for this session
          </button>
        )}
      </div>
    </>
  );
}
