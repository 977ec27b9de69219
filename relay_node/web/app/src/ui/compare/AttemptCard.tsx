import { ChevronRight } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { conversationHash } from "../../logic/routes";
import { othersOf } from "../../logic/sets";
import { called } from "../../logic/subjects";
import { revealed } from "../../logic/untrusted";
import { withoutMarks } from "../../logic/words";
import type { Comparison } from "../../protocol";
import type { Computer } from "../../state/computer";
import { everyAgent } from "../../state/computers";
import { whereTheyAre } from "../../state/members";
import { openSheet } from "../../state/navigation";
import { Background } from "../background/Background";
import { Callout, Sentence } from "../parts/Callout";
import { StateLabel } from "../parts/Status";
import { RemoveSheet } from "../sheets/RemoveSheet";
import { Markdown } from "../text/Markdown";
import { FarMergeSheet, FarUndoSheet } from "../travel/FarMerge";
import { CheckFold } from "./Checks";
import { Files } from "./Files";
import { MergeNotices } from "./MergeNotices";
import { MergeSheet } from "./MergeSheet";
import { UndoSheet } from "./UndoSheet";

interface Props {
  computer: Computer;
  attempt: Comparison;
  runBy: string;
  onChanged(): void;
}

export function AttemptCard({ computer, attempt, runBy, onChanged }: Props) {
  const { agent, task, last_answer, file_count, checks, unmerged, merged, at_stake, missing } = attempt;
  // The screen tells of a missing folder once, for all.
  const problem = (missing ? null : attempt.problem) ?? agent.problem;
  const others = merged && !unmerged ? othersOf(agent, everyAgent()) : [];
  const [fork, from] = [{ computer, agent, onChanged }, agent.worktree?.came_from];
  const merge = from ? <FarMergeSheet {...fork} from={from} /> : <MergeSheet {...fork} />;
  const undo = from ? (
    <FarUndoSheet {...fork} from={from} />
  ) : (
    <UndoSheet computer={computer} id={agent.id} name={called(agent)} onChanged={onChanged} />
  );
  return (
    <section class="card attempt" aria-label={called(agent)}>
      <a href={conversationHash(computer.key, agent.id)}>
        <h2>{called(agent)}</h2>
        {merged && !unmerged ? <span class="tag good">Merged</span> : <StateLabel state={agent.state} />}
        <ChevronRight size={18} />
      </a>
      <p class="hint run-by">{runBy}</p>
      <p class="hint" dir="auto">
        {task}
      </p>
      {last_answer && <Answer text={last_answer} />}
      {problem && (
        <Callout tone="error">
          <Sentence text={problem} />
        </Callout>
      )}
      {file_count > 0 ? (
        <Files computer={computer} agent={agent.id} changes={attempt} />
      ) : (
        !missing && !attempt.problem && <p class="hint">No file has changed.</p>
      )}
      {checks.length > 0 && (
        <div class="folds">
          {checks.map((check) => (
            <CheckFold key={check.name} check={check} />
          ))}
        </div>
      )}
      {merged && unmerged && at_stake && !missing && <Callout tone="warning">{revealed(at_stake)}</Callout>}
      <Background computer={computer} agent={agent} />
      <MergeNotices computer={computer} agent={agent} onGoAhead={() => openSheet(merge)} />
      <div class="buttons">
        <button type="button" class="button" onClick={() => openSheet(<RemoveSheet members={[{ computer, agent }]} />)}>
          {unmerged ? "Discard" : "Remove"}
        </button>
        {(unmerged || !merged) && (
          <button
            type="button"
            class="button primary"
            disabled={!unmerged || agent.worktree?.merge_waiting}
            onClick={() => openSheet(merge)}
          >
            Merge
          </button>
        )}
        {merged && (
          <button type="button" class={unmerged ? "button quiet apart" : "button"} onClick={() => openSheet(undo)}>
            Undo the merge
          </button>
        )}
        {others.length > 0 && (
          <button
            type="button"
            class="button quiet apart"
            onClick={() => openSheet(<RemoveSheet members={whereTheyAre(others)} />)}
          >
            Discard the other {others.length > 1 ? `${others.length} forks` : "fork"}
          </button>
        )}
      </div>
    </section>
  );
}

/** Its start, which opens to the whole. */
function Answer({ text }: { text: string }) {
  const start = useRef<HTMLParagraphElement>(null);
  const [cut, setCut] = useState(false);
  const [open, setOpen] = useState(false);
  useLayoutEffect(() => {
    const box = start.current;
    if (!box) return undefined;
    const observer = new ResizeObserver(() => setCut(box.scrollHeight > box.clientHeight + 1));
    observer.observe(box);
    return () => observer.disconnect();
  }, [text, open]);
  return (
    <>
      {open ? (
        <Markdown text={text} />
      ) : (
        <p ref={start} class="answer" dir="auto">
          {withoutMarks(text)}
        </p>
      )}
      {(cut || open) && (
        <button type="button" class="button quiet unfold" aria-expanded={open} onClick={() => setOpen(!open)}>
          {open ? "Show less" : "Show the whole answer"}
        </button>
      )}
    </>
  );
}
