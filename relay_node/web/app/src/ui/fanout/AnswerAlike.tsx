import type { Approval } from "../../protocol";
import type { Computer } from "../../state/computer";
import { computers } from "../../state/computers";
import { dropDrafts, useDraft } from "../../state/drafts";
import { toast } from "../../state/toasts";
import { noteKey, useSettled } from "../conversation/ApprovalCard";
import { useAction } from "../parts/useAction";

interface Props {
  computer: Computer;
  approval: Approval;
  /** As its card's. */
  arrangement: string;
}

/** One tap for all forks of a fan-out that ask the same. It answers those that it names, and none that comes later. */
export function AnswerAlike({ computer, approval, arrangement }: Props) {
  const all = computers.value
    .filter((each) => each.commandable.value)
    .flatMap((on) =>
      on.approvals.value.filter(({ alike }) => alike === approval.alike).map((asked) => ({ on, asked })),
    );
  const settled = useSettled([arrangement, ...all.map(({ asked }) => asked.id)].join());
  const draftKey = noteKey(computer, approval);
  const [note] = useDraft(draftKey);
  const { busy, run } = useAction();
  const answer = (decision: "allow" | "deny") =>
    run(async () => {
      const reason = (decision === "deny" && note.trim()) || undefined;
      // This card goes with its own answer, so a failure is told in a toast.
      await Promise.all(
        all.map(({ on, asked: { id, mark, agent } }) =>
          on.link
            .call("approval.answer", { id, mark: mark ?? undefined, decision, reason })
            .catch((error: Error) => toast(`${agent} was not answered. ${error.message}`)),
        ),
      );
      dropDrafts(draftKey);
    });
  const others = all
    .filter(({ asked }) => asked.agent_id !== approval.agent_id)
    .map(({ on, asked }) => (on === computer ? asked.agent : `${asked.agent} on ${on.name}`));
  if (others.length === 0) return null;
  const waits = busy || !settled;
  return (
    <div class="alike">
      <p class="hint">The same request waits in {new Intl.ListFormat("en").format(others)}.</p>
      <div class="buttons">
        <button type="button" class="button" disabled={waits} onClick={() => answer("deny")}>
          Deny all {all.length}
        </button>
        <button type="button" class="button primary" disabled={waits} onClick={() => answer("allow")}>
          Allow all {all.length}
        </button>
      </div>
    </div>
  );
}
