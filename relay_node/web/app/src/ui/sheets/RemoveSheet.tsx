import { count } from "../../logic/words";
import { hasCode, type RelayError } from "../../protocol/errors";
import { type Failed, type Member, namesOf, titleOf, tryEach } from "../../state/members";
import { go, openSheet, sheet } from "../../state/navigation";
import { ConfirmSheet } from "./ConfirmSheet";
import { conclude } from "./FailuresSheet";

const isUnmerged = ({ error }: Failed): boolean => hasCode(error, "needs_confirmation");

function remove(members: Member[], discard: boolean): Promise<Failed[]> {
  return tryEach(members, ({ computer, agent }) => computer.link.call("agent.remove", { agent: agent.id, discard }));
}

/** A screen whose agent has gone gives way to the roster, once no sheet has anything more to say. */
function leaveGone(members: Member[]): void {
  const isShown = ({ agent }: Member) => location.hash.startsWith("#/c/") && location.hash.includes(`/${agent.id}`);
  if (!sheet.peek() && members.some(isShown)) go("#/");
}

/** The computer says which have unmerged work, and the person is asked again about those. */
export function RemoveSheet({ members }: { members: Member[] }) {
  const removeMerged = async () => {
    const own = sheet.peek();
    const work = remove(members, false);
    const failed = await work;
    if (failed.some(isUnmerged) && sheet.peek() === own) openSheet(<DiscardSheet members={members} failed={failed} />);
    else await conclude("Removed", members, work);
    leaveGone(members);
  };
  const several = members.length > 1;
  const isolated = members.filter(({ agent }) => agent.worktree).length;
  const computer = members[0]?.computer.name;
  return (
    <ConfirmSheet
      title={`Remove ${titleOf(members, isolated === members.length ? "fork" : "agent")}?`}
      verb="Remove"
      action={removeMerged}
    >
      {several ? `${namesOf(members)} stop and leave` : "It stops and leaves"} the roster
      {isolated > 0
        ? `, with ${isolated < members.length ? "any " : ""}worktree and branch.`
        : `. ${several ? "Their conversations stay" : `Its conversation stays on ${computer}`}, to be continued or forked later.`}
    </ConfirmSheet>
  );
}

function DiscardSheet({ members, failed }: { members: Member[]; failed: Failed[] }) {
  const unmerged = failed.filter(isUnmerged);
  const days = (unmerged[0]?.error as RelayError | undefined)?.details.recover_days ?? 0;
  const discard = async () => {
    const others = failed.filter((each) => !isUnmerged(each));
    await conclude(
      "Removed",
      members,
      remove(unmerged, true).then((again) => [...others, ...again]),
    );
    leaveGone(members);
  };
  return (
    <ConfirmSheet title="Discard unmerged work?" verb="Discard" action={discard}>
      {namesOf(unmerged)} {unmerged.length > 1 ? "have" : "has"} work that is not merged. It can be recovered in
      Settings for {count(days, "day")}, and is then deleted.
    </ConfirmSheet>
  );
}
