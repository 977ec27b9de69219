import { ChevronRight } from "lucide-preact";
import { conversationHash } from "../../logic/routes";
import type { Subject } from "../../logic/subjects";
import { relativeTo } from "../../logic/words";
import type { Computer } from "../../state/computer";
import { computers, subjectsToList } from "../../state/computers";

/** What waits for the person on any computer, above everything else. */
export function NeedsYou() {
  const waiting = computers.value
    .filter((computer) => computer.online.value)
    .flatMap((computer) =>
      subjectsToList(computer)
        .filter(({ state }) => state === "needs_you")
        .map((subject) => ({ computer, subject })),
    );
  if (waiting.length === 0) return null;
  return (
    <section class="needs-you" aria-label="Needs you">
      <h2>Needs you</h2>
      {waiting.map(({ computer, subject }) => (
        <a key={computer.key + subject.id} href={conversationHash(computer.key, subject.id)}>
          <span>
            <strong dir="auto">{subject.title}</strong>
            <small>{wanted(computer, subject)}</small>
          </span>
          <ChevronRight size={18} />
        </a>
      ))}
    </section>
  );
}

function wanted(computer: Computer, subject: Subject): string {
  const [first, ...others] = computer.approvals.value.filter((approval) => approval.agent_id === subject.id);
  if (!first) return `Waiting in a terminal on ${computer.name}`;
  const summary = relativeTo(subject.cwd, first.summary);
  return others.length > 0 ? `${summary}, and ${others.length} more` : summary;
}
