import { count } from "../../logic/words";
import type { Agent } from "../../protocol";
import { hasCode } from "../../protocol/errors";
import type { Computer } from "../../state/computer";
import { closeSheet, go, openSheet } from "../../state/navigation";
import { ConfirmSheet } from "./ConfirmSheet";

interface Props {
  computer: Computer;
  agents: Agent[];
}

const namesOf = (agents: Agent[]): string => new Intl.ListFormat("en").format(agents.map(({ name }) => name));
const titleFor = (agents: Agent[]): string => (agents.length > 1 ? count(agents.length, "fork") : namesOf(agents));

async function remove(computer: Computer, { id }: Agent, discard: boolean): Promise<void> {
  await computer.link.call("agent.remove", { agent: id, discard });
  if (location.hash.startsWith("#/c/") && location.hash.includes(`/${id}`)) go("#/");
}

/** The computer says which have unmerged work, and the person is asked again about those. */
export function RemoveSheet({ computer, agents }: Props) {
  const removeMerged = async () => {
    const refused = { agents: [] as Agent[], days: 0 };
    for (const agent of agents)
      await remove(computer, agent, false).catch((error: unknown) => {
        if (!hasCode(error, "needs_confirmation")) throw error;
        refused.agents.push(agent);
        refused.days = error.details.recover_days ?? 0;
      });
    return refused;
  };
  const isolated = agents.some(({ worktree }) => worktree);
  return (
    <ConfirmSheet
      title={`Remove ${titleFor(agents)}?`}
      verb="Remove"
      action={removeMerged}
      onDone={(refused) =>
        refused.agents.length > 0 ? openSheet(<DiscardSheet computer={computer} {...refused} />) : closeSheet()
      }
    >
      {agents.length > 1 ? `${namesOf(agents)} stop and leave` : "It stops and leaves"} the roster
      {isolated
        ? ", with worktree and branch."
        : `. Its conversation stays on ${computer.name}, to be continued or forked later.`}
    </ConfirmSheet>
  );
}

function DiscardSheet({ computer, agents, days }: Props & { days: number }) {
  const discard = () => Promise.all(agents.map((agent) => remove(computer, agent, true)));
  return (
    <ConfirmSheet title="Discard unmerged work?" verb="Discard" action={discard}>
      {namesOf(agents)} {agents.length > 1 ? "have" : "has"} work that is not merged. It can be recovered in Settings
      for {count(days, "day")}, and is then deleted.
    </ConfirmSheet>
  );
}
