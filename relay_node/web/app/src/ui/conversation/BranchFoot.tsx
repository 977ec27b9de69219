import { GitFork, Undo2 } from "lucide-preact";
import type { Subject } from "../../logic/subjects";
import type { Computer } from "../../state/computer";
import { openSheet } from "../../state/navigation";
import * as later from "../later";

/** What lies under a branch that was left. */
export function BranchFoot({ computer, subject, branch }: { computer: Computer; subject: Subject; branch: string }) {
  const { agent } = subject;
  return (
    <footer class="foot">
      <p class="hint">This branch was left behind, so it is read-only.</p>
      <div class="buttons">
        {agent && agent.state !== "attached" && computer.owned.value && (
          <button
            type="button"
            class="button"
            onClick={() => openSheet(<later.RewindSheet computer={computer} agent={agent} branch={branch} />)}
          >
            <Undo2 size={18} />
            Return to it
          </button>
        )}
        <button
          type="button"
          class="button primary"
          onClick={() => openSheet(<later.ForkSheet computer={computer} source={subject} branch={branch} />)}
        >
          <GitFork size={18} />
          Fork it
        </button>
      </div>
    </footer>
  );
}
