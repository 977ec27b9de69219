import { Hand } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { isMail } from "../../logic/authors";
import { revealed } from "../../logic/untrusted";
import { relativeTo, withTilde } from "../../logic/words";
import type { Approval } from "../../protocol";
import type { Computer } from "../../state/computer";
import { dropDrafts, useDraft } from "../../state/drafts";
import { Callout, Sentence } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { useAction } from "../parts/useAction";
import { Diff } from "../text/Diff";
import { Markdown } from "../text/Markdown";
import { FileChanges } from "./FileChanges";
import { type Answer, Questions } from "./Questions";

const TITLES: Record<Approval["kind"], string> = {
  command: "Run this command?",
  edit: "Make this edit?",
  tool: "Use this tool?",
  plan: "Carry out this plan?",
  question: "A question for you",
};

const ALSO_ALLOWED: Partial<typeof TITLES> = { command: "this very command again", edit: "any edit to the same files" };

/** A card that has just appeared or moved cannot be allowed yet: a tap meant for something else could land on it. */
const SETTLE_MS = 500;
const LINES_IN_VIEW = 16;

interface Props {
  computer: Computer;
  approval: Approval;
  /** Changes whenever the cards shift. */
  arrangement: string;
  /** Whether the conversation already shows what is asked, as it does a plan of Codex's. */
  isAbove?: boolean;
  /** Whether only the answers that are offered are taken, and no words of the person's own. */
  wordless?: boolean;
  /** More ways to answer. */
  children?: ComponentChildren;
}

export const noteKey = (computer: Computer, { id }: Approval): string => `${computer.key}/approval/${id}`;

/** Whether `arrangement` has stayed as it is for a moment. */
export function useSettled(arrangement: string): boolean {
  const [settledAs, setSettledAs] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setSettledAs(arrangement), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [arrangement]);
  return settledAs === arrangement;
}

export function ApprovalCard({ computer, approval, arrangement, isAbove, wordless, children }: Props) {
  const { busy, error, run } = useAction();
  const settled = useSettled(arrangement);
  const draftKey = noteKey(computer, approval);
  const answer = (given: Answer) =>
    run(async () => {
      await computer.link.call("approval.answer", { id: approval.id, mark: approval.mark ?? undefined, ...given });
      dropDrafts(draftKey);
    });
  const { sender, diff, detail } = approval;
  const home = computer.description.value.user_home;
  // The conversation shows its end, so the top of a long card is out of sight when the buttons are in view.
  const isLong = (diff || detail || "").split(/\n|.{60}/, LINES_IN_VIEW + 1).length > LINES_IN_VIEW;
  const title = sender ? `Deliver this mail from @${sender}?` : (TITLES[approval.kind] ?? "Allow this?");
  return (
    <section class="approval" aria-label={title} tabIndex={-1}>
      <h2>
        <Hand size={17} />
        {title}
      </h2>
      <Consequences approval={approval} home={home} />
      {approval.kind !== "question" && !isAbove && <Request approval={approval} home={home} />}
      {isLong && <Consequences approval={approval} home={home} />}
      <Failure error={error} />
      <fieldset class="stack" disabled={busy || !computer.commandable.value}>
        {approval.kind === "question" ? (
          <Questions questions={approval.questions ?? []} draftKey={draftKey} wordless={wordless} onAnswer={answer} />
        ) : sender ? (
          <Delivery settled={settled} onAnswer={answer} />
        ) : (
          <Decision approval={approval} settled={settled} draftKey={draftKey} wordless={wordless} onAnswer={answer} />
        )}
        {children}
      </fieldset>
      {!computer.commandable.value && (
        <p class="hint">
          {computer.owned.value ? `You can answer when ${computer.name} is back.` : "Only an owner can answer."}
        </p>
      )}
    </section>
  );
}

function Consequences({ approval, home }: { approval: Approval; home?: string | null }) {
  const { files = [], cwd } = approval;
  return (
    <>
      {approval.renewed && (
        <Callout tone="info">A file changed while this waited, so nothing was allowed. This is the edit now.</Callout>
      )}
      {approval.protected && (
        <Callout tone="warning">This may change relay-node's own settings, keys or instructions.</Callout>
      )}
      {files.length > 0 && <FileChanges files={files} cwd={cwd} home={home} />}
    </>
  );
}

/** All of it, never shortened or scrolled out of sight. */
function Request({ approval, home }: { approval: Approval; home?: string | null }) {
  const { kind, summary, detail, diff, cwd, reason, files } = approval;
  if (kind === "plan") return <Markdown text={detail || summary} />;
  if (isMail(approval))
    return (
      <>
        <p class="passage verbatim" dir="auto">
          {revealed(detail ?? "")}
        </p>
        <p class="hint">
          <Sentence text={reason ?? ""} />
        </p>
      </>
    );
  if (files?.length)
    return (
      <>
        {diff && <Diff diff={diff} home={home} numbered={files.every(({ added }) => typeof added === "number")} />}
        {reason && <p class="hint">The agent says: {reason}</p>}
      </>
    );
  // The summary repeats the detail, but its first words can matter, as in "Run outside the sandbox".
  const lead = kind === "command" ? summary.split(": ")[0] : diff && cwd ? relativeTo(cwd, summary) : summary;
  return (
    <>
      {lead && lead !== "Run" && <p class="lead">{revealed(lead)}</p>}
      {detail && !(diff && summary.endsWith(detail)) && <pre class="exact">{revealed(detail)}</pre>}
      {diff && <Diff diff={diff} home={home} />}
      {cwd && !diff && <p class="hint">In {revealed(withTilde(cwd, home))}</p>}
      {reason && <p class="hint">The agent says: {reason}</p>}
    </>
  );
}

interface DecisionProps {
  approval: Approval;
  settled: boolean;
  draftKey: string;
  wordless?: boolean;
  onAnswer(answer: Answer): void;
}

function Delivery({ settled, onAnswer }: Pick<DecisionProps, "settled" | "onAnswer">) {
  return (
    <div class="buttons">
      <button type="button" class="button" onClick={() => onAnswer({ decision: "deny" })}>
        Refuse
      </button>
      <button type="button" class="button primary" disabled={!settled} onClick={() => onAnswer({ decision: "allow" })}>
        Deliver
      </button>
    </div>
  );
}

function Decision({ approval, settled, draftKey, wordless, onAnswer }: DecisionProps) {
  const [reason, setReason] = useDraft(draftKey);
  const [explaining, setExplaining] = useState(reason !== "");
  const isPlan = approval.kind === "plan";
  const canLast = !isPlan && !approval.protected && !approval.once;
  return (
    <>
      {explaining && !wordless && (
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
          onClick={() => onAnswer({ decision: "deny", reason: (!wordless && reason.trim()) || undefined })}
        >
          {isPlan ? "Keep planning" : "Deny"}
        </button>
        <button
          type="button"
          class="button primary"
          disabled={!settled}
          onClick={() => onAnswer({ decision: "allow" })}
        >
          {isPlan ? "Approve" : "Allow"}
        </button>
      </div>
      <div class="buttons lesser">
        {!explaining && !wordless && (
          <button type="button" class="button quiet" onClick={() => setExplaining(true)}>
            {isPlan ? "Ask for changes" : "Deny with a note"}
          </button>
        )}
        {canLast && (
          <button
            type="button"
            class="button quiet"
            disabled={!settled}
            onClick={() => onAnswer({ decision: "allow_session" })}
          >
            Allow for this session
          </button>
        )}
      </div>
      {canLast && (
        <p class="hint">
          “For this session” also allows {ALSO_ALLOWED[approval.kind] ?? "the same request again"}, until it sleeps,
          ends or gets other permissions.
        </p>
      )}
    </>
  );
}
