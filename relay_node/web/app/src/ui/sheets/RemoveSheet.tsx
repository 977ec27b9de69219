import { atStakeIn } from "../../logic/refusals";
import { dependantsFirst } from "../../logic/sets";
import { called } from "../../logic/subjects";
import { revealed } from "../../logic/untrusted";
import { count } from "../../logic/words";
import type { ParamsOf } from "../../protocol";
import { type Failed, type Member, namesOf, titleOf, tryEach } from "../../state/members";
import { go, openSheet, sheet } from "../../state/navigation";
import { checkMerged } from "../../state/travel";
import { Callout } from "../parts/Callout";
import { ConfirmSheet } from "./ConfirmSheet";
import { conclude, report } from "./FailuresSheet";

const isUnmerged = ({ error }: Failed): boolean => atStakeIn(error) !== undefined;

/** An owner goes last, so that its worktree is not handed to an agent that is itself going. */
async function remove(members: Member[], how: (member: Member) => Partial<ParamsOf<"agent.remove">>) {
  const failed: Failed[] = [];
  const call = async (member: Member) => {
    const [params, from] = [how(member), member.agent.worktree?.came_from];
    if (from && !params.discard) await checkMerged(member, from);
    return member.computer.link.call("agent.remove", { agent: member.agent.id, ...params });
  };
  for (const round of dependantsFirst(members)) failed.push(...(await tryEach(round, call)));
  return failed;
}

/** Asks about those that the computer says have unmerged work, or else says how it went. */
async function settle(members: Member[], work: Promise<Failed[]>): Promise<void> {
  const own = sheet.peek();
  const failed = await work;
  const hidden = sheet.peek() !== own;
  if (!hidden && failed.some(isUnmerged)) openSheet(<DiscardSheet members={members} failed={failed} />);
  else if (hidden) report("Removed", members, failed);
  else await conclude("Removed", members, work);
  leaveGone(members);
}

/** A screen whose agent has gone gives way to the roster, once no sheet has anything more to say. */
function leaveGone(members: Member[]): void {
  const isShown = ({ agent }: Member) => location.hash.startsWith("#/c/") && location.hash.includes(`/${agent.id}`);
  if (!sheet.peek() && members.some(isShown)) go("#/");
}

export function RemoveSheet({ members }: { members: Member[] }) {
  const removeMerged = () =>
    settle(
      members,
      remove(members, () => ({})),
    );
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
  const stakes = new Map(unmerged.map(({ agent, error }) => [agent.id, atStakeIn(error)]));
  const days = atStakeIn(unmerged[0]?.error)?.recover_days ?? 0;
  const movedOn = [...stakes.values()].some((stake) => stake?.reason === "changed");
  const discard = () => {
    const others = failed.filter((each) => !isUnmerged(each));
    const work = remove(unmerged, ({ agent }) => ({ discard: true, mark: stakes.get(agent.id)?.mark }));
    return settle(
      members,
      work.then((again) => [...others, ...again]),
    );
  };
  const subject = (
    <>
      {movedOn && <Callout tone="error">The work has changed, so it was not discarded. This is how it is now.</Callout>}
      <ul class="panel at-stake" aria-label="At stake">
        {unmerged.map(({ agent }) => (
          <li key={agent.id}>
            {revealed(stakes.get(agent.id)?.at_stake ?? `${called(agent)} has work that is not merged.`)}
          </li>
        ))}
      </ul>
    </>
  );
  return (
    <ConfirmSheet title="Discard unmerged work?" verb="Discard" subject={subject} action={discard}>
      It can be recovered in Settings for {count(days, "day")}, and is then deleted.
    </ConfirmSheet>
  );
}
