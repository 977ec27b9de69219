import { ChevronRight } from "lucide-preact";
import { isMail } from "../../logic/authors";
import { conversationHash } from "../../logic/routes";
import { called, type Subject } from "../../logic/subjects";
import { relativeTo } from "../../logic/words";
import type { Computer } from "../../state/computer";
import { computers, waitingForPerson } from "../../state/computers";
import { openSheet } from "../../state/navigation";
import { outbox } from "../../state/outbox";
import * as later from "../later";

const PREVIEW_CHARACTERS = 200;

/** What waits for the person on any computer, above everything else. */
export function NeedsYou() {
  const online = computers.value.filter((computer) => computer.online.value);
  const waiting = waitingForPerson();
  // Mail does not stop its recipient, so no agent's state tells of it.
  const mail = online.flatMap((computer) =>
    computer.approvals.value.filter(isMail).map((approval) => ({ computer, approval })),
  );
  const unsent = online.flatMap((computer) =>
    outbox.value
      .filter((message) => message.computer === computer.key && message.problem)
      .map((message) => ({ computer, message })),
  );
  const forkRequests = online.flatMap((computer) =>
    (computer.owned.value ? computer.agents.value : []).flatMap((agent) =>
      (agent.fork_requests ?? []).filter(({ waits }) => waits).map(({ id }) => ({ computer, agent, id })),
    ),
  );
  if (waiting.length + mail.length + forkRequests.length + unsent.length === 0) return null;
  return (
    <section class="needs-you" aria-label="Needs you">
      <h2>Needs you</h2>
      {waiting.map(({ computer, subject }) => (
        <a key={computer.key + subject.id} href={conversationHash(computer.key, subject.id)}>
          <Need title={subject.title} what={wanted(computer, subject)} />
        </a>
      ))}
      {mail.map(({ computer, approval }) => (
        <button
          key={computer.key + approval.id}
          type="button"
          onClick={() => openSheet(<later.MailSheet computer={computer} approval={approval} />)}
        >
          <Need
            title={`Mail for ${computer.subject(approval.agent_id)?.title ?? approval.agent}`}
            what={`From @${approval.sender}: ${approval.detail?.slice(0, PREVIEW_CHARACTERS)}`}
          />
        </button>
      ))}
      {forkRequests.map(({ computer, agent, id }) => (
        <button
          key={id}
          type="button"
          onClick={() => openSheet(<later.ForkRequestSheet computer={computer} id={id} />)}
        >
          <Need title={called(agent)} what="Asks to be forked" />
        </button>
      ))}
      {unsent.map(({ computer, message: { id, agent, text } }) => (
        <a key={id} href={conversationHash(computer.key, agent)}>
          <Need
            title={`Not sent to ${computer.subject(agent)?.title ?? "a removed agent"}`}
            what={text.slice(0, PREVIEW_CHARACTERS)}
          />
        </a>
      ))}
    </section>
  );
}

function Need({ title, what }: { title: string; what: string }) {
  return (
    <>
      <span>
        <strong dir="auto">{title}</strong>
        <small>{what}</small>
      </span>
      <ChevronRight size={18} />
    </>
  );
}

function wanted(computer: Computer, subject: Subject): string {
  const [first, ...others] = computer.approvals.value.filter((each) => each.agent_id === subject.id && !isMail(each));
  if (!first) return `Waiting in a terminal on ${computer.name}`;
  const summary = relativeTo(subject.cwd, first.summary);
  return others.length > 0 ? `${summary}, and ${others.length} more` : summary;
}
