import { ChevronRight } from "lucide-preact";
import { conversationHash } from "../../logic/routes";
import { withoutMarks } from "../../logic/words";
import type { Agent, Comparison } from "../../protocol";
import type { Computer } from "../../state/computer";
import { openSheet } from "../../state/navigation";
import { Callout, Sentence } from "../parts/Callout";
import { StateLabel } from "../parts/Status";
import { RemoveSheet } from "../sheets/RemoveSheet";
import { CheckFold } from "./Checks";
import { Files } from "./Files";
import { MergeSheet, UndoSheet } from "./MergeSheet";

interface Props {
  computer: Computer;
  attempt: Comparison;
  others: Agent[];
  onChanged(): void;
}

export function AttemptCard({ computer, attempt, others, onChanged }: Props) {
  const { agent, task, last_answer, files, file_count, checks, unmerged, merged } = attempt;
  const problem = attempt.problem ?? agent.problem;
  const merge = <MergeSheet computer={computer} agent={agent} others={others} onChanged={onChanged} />;
  const undo = <UndoSheet computer={computer} id={agent.id} name={agent.name} onChanged={onChanged} />;
  return (
    <section class="card attempt" aria-label={agent.name}>
      <a href={conversationHash(computer.key, agent.id)}>
        <h2>{agent.name}</h2>
        {merged && !unmerged ? <span class="tag good">Merged</span> : <StateLabel state={agent.state} />}
        <ChevronRight size={18} />
      </a>
      <p class="hint" dir="auto">
        {[task, agent.model].filter(Boolean).join(" · ")}
      </p>
      {last_answer && (
        <p class="answer" dir="auto">
          {withoutMarks(last_answer)}
        </p>
      )}
      {problem && (
        <Callout tone="error">
          <Sentence text={problem} />
        </Callout>
      )}
      {file_count > 0 ? (
        <Files computer={computer} agent={agent.id} files={files} total={file_count} />
      ) : (
        <p class="hint">No file has changed.</p>
      )}
      {checks.length > 0 && (
        <div class="folds">
          {checks.map((check) => (
            <CheckFold key={check.name} check={check} />
          ))}
        </div>
      )}
      <div class="buttons">
        <button type="button" class="button" onClick={() => openSheet(<RemoveSheet members={[{ computer, agent }]} />)}>
          {unmerged ? "Discard" : "Remove"}
        </button>
        {merged && !unmerged ? (
          <button type="button" class="button" onClick={() => openSheet(undo)}>
            Undo the merge
          </button>
        ) : (
          <button type="button" class="button primary" disabled={!unmerged} onClick={() => openSheet(merge)}>
            Merge
          </button>
        )}
      </div>
    </section>
  );
}
