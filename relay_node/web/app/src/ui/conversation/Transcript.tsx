import { ArrowDown } from "lucide-preact";
import { useEffect } from "preact/hooks";
import type { Subject } from "../../logic/subjects";
import { takesOwnWords } from "../../logic/terminals";
import type { Computer } from "../../state/computer";
import { route } from "../../state/navigation";
import type { Thread } from "../../state/thread";
import * as later from "../later";
import { Callout, Sentence } from "../parts/Callout";
import { IconButton } from "../parts/IconButton";
import { Markdown } from "../text/Markdown";
import { ApprovalCard } from "./ApprovalCard";
import { MessageBlock } from "./MessageBlock";
import { MessageView } from "./MessageView";
import { OutgoingMessage } from "./OutgoingMessage";
import { useOutgoing } from "./useOutgoing";
import { useScrolling } from "./useScrolling";

export function Transcript({ thread, subject }: { thread: Thread; subject: Subject }) {
  const { computer, id, branch } = thread;
  const blocks = thread.blocks.value;
  const { scroller, onScroll, atEnd, toEnd, show } = useScrolling(blocks[0]?.messages[0]?.id, () => thread.loadOlder());
  const sought = route.value.screen === "conversation" && route.value.message;
  const outgoing = useOutgoing(thread, subject);
  const newestOutgoing = outgoing.at(-1)?.id;
  useEffect(() => {
    if (newestOutgoing) toEnd();
  }, [newestOutgoing, toEnd]);
  const approvals = branch ? [] : computer.approvals.value.filter((approval) => approval.agent_id === id);
  const isSaid = (text?: string) =>
    blocks.slice(-2).some(({ messages }) => messages.some((said) => said.role === "assistant" && said.text === text));

  const arrangement = approvals.map((each) => each.id).join();
  return (
    <div class="transcript">
      <button type="button" class="button primary skip" onClick={skipMessages}>
        Skip the messages
      </button>
      <section class="scroller" aria-label="Messages" tabIndex={0} ref={scroller} onScroll={onScroll}>
        <div class="messages">
          <Beginning computer={computer} thread={thread} />
          {blocks.map((block) => (
            <MessageBlock
              key={block.number}
              thread={thread}
              block={block}
              turnEnds={thread.turnEnds.value}
              source={subject.origin ? computer.titleOf(subject.origin) : undefined}
            />
          ))}
          <Streaming thread={thread} working={!branch && subject.state === "working" && computer.online.value} />
          {thread.unread.value.map((message) => (
            <div key={message.id} class="entry">
              <MessageView thread={thread} message={message} inherited={false} />
            </div>
          ))}
          {outgoing.map((message) => (
            <OutgoingMessage key={message.id} computer={computer} message={message} />
          ))}
          {approvals.map((approval) => (
            <ApprovalCard
              key={approval.id}
              computer={computer}
              approval={approval}
              isAbove={approval.kind === "plan" && isSaid(approval.detail)}
              wordless={!takesOwnWords(subject)}
              arrangement={arrangement}
            >
              {approval.alike && (
                <later.AnswerAlike computer={computer} approval={approval} arrangement={arrangement} />
              )}
            </ApprovalCard>
          ))}
          {thread.problem.value && !subject.awaited && (
            <Callout tone="error">
              <Sentence text={thread.problem.value} />
            </Callout>
          )}
        </div>
      </section>
      {sought && <later.Reveal thread={thread} message={sought} show={show} />}
      {(subject.agent || subject.live || subject.carriesOn) && <later.FollowTurns thread={thread} />}
      {!atEnd && (
        <div class="to-end">
          <IconButton icon={ArrowDown} label="Go to the newest message" onClick={toEnd} />
        </div>
      )}
    </div>
  );
}

/** Messages hold buttons, and a keyboard would have to pass them all. */
function skipMessages(): void {
  const targets = [".approval", ".foot textarea", ".foot button"].map((place) =>
    document.querySelector<HTMLElement>(place),
  );
  targets.find(Boolean)?.focus();
}

function Beginning({ computer, thread }: { computer: Computer; thread: Thread }) {
  if (thread.more.value) {
    return (
      <button type="button" class="button quiet wide" onClick={() => thread.loadOlder()}>
        Load older messages
      </button>
    );
  }
  if (thread.loaded.value)
    return thread.blocks.value.length > 0 ? null : <p class="note">Nothing has been said yet.</p>;
  if (thread.problem.value) return null;
  return <p class="note">{computer.online.value ? "Loading…" : `The messages load when ${computer.name} is back.`}</p>;
}

/** Apart from the rest, so that a growing reply redraws nothing else. */
function Streaming({ thread, working }: { thread: Thread; working: boolean }) {
  const text = thread.streaming.value;
  return (
    <>
      {text && (
        <article class="message assistant" aria-label="Agent" aria-busy="true">
          <Markdown text={text} />
        </article>
      )}
      {working && (
        <div class="typing" aria-hidden="true">
          <i />
          <i />
          <i />
        </div>
      )}
    </>
  );
}
