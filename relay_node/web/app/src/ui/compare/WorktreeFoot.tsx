import { GitCompareArrows } from "lucide-preact";
import { compareHash } from "../../logic/routes";
import { setOf } from "../../logic/sets";
import { sourceIdOf } from "../../logic/subjects";
import type { Member } from "../../state/members";
import { openSheet } from "../../state/navigation";
import * as later from "../later";
import { MergeNotices } from "./MergeNotices";

/** Under the conversation of an agent that has a worktree. */
export function WorktreeFoot({ computer, agent }: Member) {
  return (
    <>
      <MergeNotices
        computer={computer}
        agent={agent}
        onGoAhead={() => openSheet(<later.MergeSheet computer={computer} agent={agent} onChanged={() => {}} />)}
      />
      {computer.owned.value && (
        <a class="button quiet" href={compareHash(computer.key, sourceIdOf(agent) ?? agent.id, setOf(agent))}>
          <GitCompareArrows size={16} />
          Compare and merge
        </a>
      )}
    </>
  );
}
