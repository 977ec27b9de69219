import { called } from "../../logic/subjects";
import type { Agent, Message } from "../../protocol";
import type { Computer } from "../../state/computer";
import { go, openSheet } from "../../state/navigation";
import { rewind } from "../../state/rewinding";
import { RevertSheet } from "../finishing/RevertSheet";
import { Quote } from "../parts/Quote";
import { ConfirmSheet } from "./ConfirmSheet";

interface Props {
  computer: Computer;
  agent: Agent;
  branch?: string;
  /** Without it, the agent returns to the end of `branch`. */
  before?: Message;
}

export function RewindSheet({ computer, agent, branch, before }: Props) {
  return (
    <ConfirmSheet
      about={{ computer, agent }}
      title={before ? `Rewind ${called(agent)}?` : "Return to this branch?"}
      verb={before ? "Rewind" : "Return"}
      look="primary"
      subject={before && <Quote text={before.text} />}
      action={() => rewind(computer, { agent: agent.id, branch, before: before?.id })}
      onDone={go}
      otherwise={
        before &&
        !branch && (
          <button
            type="button"
            class="button quiet"
            onClick={() => openSheet(<RevertSheet computer={computer} agent={agent.id} turn={before.id} rewind />)}
          >
            Put its files back too…
          </button>
        )
      }
    >
      {called(agent)} goes on from {before ? "just before this message, which you can then edit" : "the end of it"}. The
      branch that it leaves is kept, under Branches and forks. <strong>Files are not put back.</strong>
    </ConfirmSheet>
  );
}
