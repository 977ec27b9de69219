import { computers } from "../../state/computers";
import { ApprovalCard } from "../conversation/ApprovalCard";
import { AnswerAlike } from "./AnswerAlike";

/** What several forks of a fan-out ask alike, once each, so that nobody has to open them one by one. */
export function SharedRequests({ fanout }: { fanout: string }) {
  const waiting = computers.value.flatMap((computer) =>
    computer.approvals.value.flatMap((approval) => {
      const fork = computer.agents.value.find(({ id }) => id === approval.agent_id);
      return approval.alike && fork?.worktree?.fanout === fanout ? [{ computer, approval }] : [];
    }),
  );
  const shared = waiting.filter((one) => {
    const same = waiting.filter(({ approval }) => approval.alike === one.approval.alike);
    return same.length > 1 && same[0] === one;
  });
  const arrangement = shared.map(({ approval }) => approval.id).join();
  return (
    <>
      {shared.map(({ computer, approval }) => (
        <div key={approval.id} class="shared-request">
          <p class="hint">{approval.agent} asks:</p>
          <ApprovalCard computer={computer} approval={approval} arrangement={arrangement}>
            <AnswerAlike computer={computer} approval={approval} arrangement={arrangement} />
          </ApprovalCard>
        </div>
      ))}
    </>
  );
}
