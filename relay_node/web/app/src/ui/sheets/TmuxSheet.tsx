import type { Agent, Attached } from "../../protocol";
import type { Computer } from "../../state/computer";
import { closeSheet, openSheet } from "../../state/navigation";
import { Sheet } from "../parts/Sheet";
import { CodeBlock } from "../text/CodeBlock";
import { ConfirmSheet } from "./ConfirmSheet";

export function TmuxSheet({ computer, agent }: { computer: Computer; agent: Agent }) {
  return (
    <ConfirmSheet
      title={`Open ${agent.name} in tmux?`}
      verb="Open"
      look="primary"
      action={() => computer.link.call("agent.attach", { agent: agent.id, tmux: true })}
      onDone={(attached) => openSheet(<Opened computer={computer} attached={attached} />)}
    >
      It moves to a new tmux window on {computer.name}. Until you quit it there, you can read and fork it here, but not
      write to it.
    </ConfirmSheet>
  );
}

function Opened({ computer, attached: { agent, window } }: { computer: Computer; attached: Attached }) {
  return (
    <Sheet title={`${agent.name} is in tmux`}>
      <p>To get to it, run this on {computer.name}:</p>
      <CodeBlock language="sh" text={`tmux attach -t ${window}`} />
      <button type="button" class="button primary wide" onClick={closeSheet}>
        Done
      </button>
    </Sheet>
  );
}
