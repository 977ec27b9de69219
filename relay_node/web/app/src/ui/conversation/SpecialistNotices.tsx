import { IDENTITY_STATES } from "../../logic/words";
import type { Agent } from "../../protocol";
import { useFlag } from "../../state/flags";
import type { Member } from "../../state/members";
import { openSheet } from "../../state/navigation";
import { Callout } from "../parts/Callout";
import { HeadsUpSheet } from "../sheets/HeadsUpSheet";

/** What is still open about a split. */
export function SpecialistNotices({ computer, agent }: Member) {
  const [pasted] = useFlag(computer.key, `pasted/${agent.id}`);
  const show = () => openSheet(<HeadsUpSheet computer={computer} id={agent.id} />);
  return (
    <>
      {agent.specialty?.heads_up && !pasted && computer.owned.value && (
        <Callout
          tone="warning"
          action={
            <button type="button" class="button quiet" onClick={show}>
              Show the text
            </button>
          }
        >
          Tell {agent.forked_from ? computer.titleOf(agent.forked_from) : "its source"} of the split.
        </Callout>
      )}
      <IdentityNotice agent={agent} />
    </>
  );
}

export function IdentityNotice({ agent: { identity_state: state = "confirmed" } }: { agent: Agent }) {
  if (state === "confirmed") return null;
  return <Callout tone={state === "flagged" ? "error" : "info"}>{IDENTITY_STATES[state].meaning}</Callout>;
}
