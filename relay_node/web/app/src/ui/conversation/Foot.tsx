// What lies under a conversation: anything that the person should know, then the way to go on.
import { GitFork, X } from "lucide-preact";
import { isDormant, type Subject } from "../../logic/subjects";
import { takesMessages } from "../../logic/terminals";
import { count, harnessLabel } from "../../logic/words";
import type { Agent } from "../../protocol";
import type { Computer } from "../../state/computer";
import { openSheet } from "../../state/navigation";
import type { Thread } from "../../state/thread";
import { toastFailure } from "../../state/toasts";
import { setWarnings, warnings } from "../../state/warnings";
import { WorktreeFoot } from "../compare/WorktreeFoot";
import { ForkRequestNotices } from "../fork-requests/Notices";
import * as later from "../later";
import { Callout, Sentence } from "../parts/Callout";
import { IconButton } from "../parts/IconButton";
import { Unpaired } from "../roster/Unpaired";
import { Composer } from "./Composer";
import { PendingLevel } from "./PendingLevel";
import { SpecialistNotices } from "./SpecialistNotices";
import { StopButton } from "./StopButton";
import { CarriesOn, HowToShare, TerminalFacts } from "./TerminalFoot";

export function Foot({ thread, subject }: { thread: Thread; subject: Subject }) {
  const { computer } = thread;
  const { agent, live } = subject;
  const entry = agent ?? live;
  const owned = computer.owned.value;
  return (
    <footer class="foot">
      <Unpaired computer={computer} />
      {entry && <Notices computer={computer} agent={entry} />}
      {agent && <PendingLevel computer={computer} agent={agent} />}
      {agent && <SpecialistNotices computer={computer} agent={agent} />}
      {agent && owned && <ForkRequestNotices computer={computer} agent={agent} />}
      {agent?.worktree && <WorktreeFoot computer={computer} agent={agent} />}
      {live && <TerminalFacts live={live} />}
      {!entry && takesMessages(subject) && <CarriesOn computer={computer} subject={subject} />}
      {!owned && <p class="hint">This device may only watch.</p>}
      {owned &&
        (takesMessages(subject) ? (
          <Composer thread={thread} subject={subject} />
        ) : (
          <ReadOnly computer={computer} subject={subject} />
        ))}
    </footer>
  );
}

function Notices({ computer, agent }: { computer: Computer; agent: Agent }) {
  const { id, state, problem, unsent, mail_waiting: mail = 0 } = agent;
  const unread = warnings.value[id] ?? [];
  const dismiss = () => setWarnings(id, []);
  const button = (label: string, method: "agent.resume" | "agent.interrupt") =>
    computer.commandable.value && (
      <button
        type="button"
        class="button quiet"
        onClick={() => toastFailure(computer.link.call(method, { agent: id }))}
      >
        {label}
      </button>
    );
  const [resume, drop] = [button("Resume", "agent.resume"), button("Drop", "agent.interrupt")];
  return (
    <>
      {unread.length > 0 && (
        <Callout tone="warning" action={<IconButton icon={X} label="Dismiss the warning" onClick={dismiss} />}>
          {unread.map(({ code, message }) => (
            <p key={code + message}>
              <Sentence text={message} />
            </p>
          ))}
        </Callout>
      )}
      {problem && (
        <Callout tone="error" action={state === "failed" && resume}>
          <Sentence text={problem} />
          {state === "out_of_quota" && <later.GoOnElsewhere computer={computer} agent={agent} />}
        </Callout>
      )}
      {(agent.goes_on_at || (state === "out_of_quota" && !agent.terminal)) && (
        <later.GoOnLater computer={computer} agent={agent} />
      )}
      {Boolean(unsent) && state !== "starting" && (
        <Callout tone="warning" action={drop}>
          {count(unsent ?? 0, "message")} will be sent when it runs again.
        </Callout>
      )}
      <later.Background computer={computer} agent={agent} />
      {state === "paused" && (
        <Callout tone="info" action={resume}>
          Paused. It takes no messages until it is resumed.
          {mail > 0 && ` ${count(mail, "mail")} from other agents will reach it then.`}
        </Callout>
      )}
    </>
  );
}

function ReadOnly({ computer, subject }: { computer: Computer; subject: Subject }) {
  if (subject.folderMissing && !subject.live)
    return (
      <p class="hint">
        Its folder, {computer.shortPath(subject.cwd)}, is gone, so it can only be read. A fork that was removed can be
        recovered for a while in <a href="#/settings">Settings</a>.
      </p>
    );
  const closed = isDormant(subject);
  return (
    <>
      {!closed && !subject.agent && !subject.live && <HowToShare computer={computer} subject={subject} />}
      <p class="hint">
        <Sentence text={subject.live?.terminal.takes_no_message ?? whoHolds(subject)} />
      </p>
      <div class="buttons">
        {closed && (
          <button
            type="button"
            class="button"
            onClick={() => openSheet(<later.ContinueSheet computer={computer} subject={subject} />)}
          >
            Continue here
          </button>
        )}
        {computer.can(subject, "fork") && (
          <button
            type="button"
            class="button primary"
            onClick={() => openSheet(<later.ForkSheet computer={computer} source={subject} />)}
          >
            <GitFork size={18} />
            {closed ? "Fork it" : "Fork to keep talking"}
          </button>
        )}
        {subject.live && <StopButton computer={computer} subject={subject} />}
      </div>
    </>
  );
}

function whoHolds({ state, cli }: Subject): string {
  if (state === "closed") return "No terminal has this conversation open.";
  if (state === "unknown")
    return `${harnessLabel(cli)} does not say whether a terminal has this open. A fork is safe either way.`;
  return "A terminal has this conversation, so it is read-only here.";
}
