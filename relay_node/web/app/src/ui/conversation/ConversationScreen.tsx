import { Ellipsis, GitFork, Laptop, MessageSquareOff, SquareTerminal } from "lucide-preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Place } from "../../logic/paths";
import { type ConversationRoute, conversationHash } from "../../logic/routes";
import type { Subject } from "../../logic/subjects";
import { isTerminalId } from "../../logic/terminals";
import type { Computer } from "../../state/computer";
import { computerWith } from "../../state/computers";
import { composerKey, useDraft } from "../../state/drafts";
import { openSheet, readdress } from "../../state/navigation";
import { outgoingTo } from "../../state/outbox";
import { Thread } from "../../state/thread";
import * as later from "../later";
import { SubjectMenu } from "../menus/SubjectMenu";
import { CopyButton } from "../parts/CopyButton";
import { Empty } from "../parts/Empty";
import { IconButton } from "../parts/IconButton";
import { below } from "../parts/placing";
import { Quote } from "../parts/Quote";
import { LinkStatus, linkLabel, StateLabel } from "../parts/Status";
import { TopBar } from "../parts/TopBar";
import { UnknownComputer } from "../parts/UnknownComputer";
import { Folder } from "../text/FileLink";
import { BranchFoot } from "./BranchFoot";
import { Foot } from "./Foot";
import { OutgoingMessage } from "./OutgoingMessage";
import { Transcript } from "./Transcript";

export function ConversationScreen({ route }: { route: ConversationRoute }) {
  const { id, branch } = route;
  const computer = computerWith(route.computer);
  const subject = computer?.subject(id);
  const key = useScreenKey(computer, subject);
  // A link to its conversation would stay behind on /clear.
  const liveId = !branch && computer?.online.value && subject?.live && !subject.awaited ? subject.id : id;
  useEffect(() => {
    if (liveId !== id) readdress(conversationHash(route.computer, liveId, branch, route.message));
  }, [route.computer, id, liveId]);
  if (!computer) return <UnknownComputer title="Conversation" />;
  if (subject) return <Conversation key={`${key}/${branch}`} computer={computer} subject={subject} branch={branch} />;
  return (
    <>
      <TopBar title="Conversation" subtitle={<LinkStatus computer={computer} />} />
      <Lookup key={id} computer={computer} id={id} />
      <Undelivered computer={computer} id={id} />
    </>
  );
}

/** It stays when a terminal closes or an agent takes over, and so do the keyboard and the place in the messages. */
function useScreenKey(computer: Computer | undefined, subject: Subject | undefined): number {
  const { current: last } = useRef({ id: "", key: 0 });
  if (subject && computer?.subject(last.id)?.id !== subject.id) last.key++;
  last.id = subject?.id ?? "";
  return last.key;
}

function useThread(computer: Computer, { id, sessionId }: Subject, branch?: string): Thread {
  const last = useRef<{ thread: Thread; sessionId: string | null } | undefined>(undefined);
  const thread = useMemo(
    () => new Thread(computer, id, branch, last.current?.sessionId === sessionId ? last.current.thread : undefined),
    [computer, id, sessionId, branch],
  );
  last.current = { thread, sessionId };
  useEffect(() => thread.follow(), [thread]);
  return thread;
}

/** What was written to an agent that has gone. */
function Undelivered({ computer, id }: { computer: Computer; id: string }) {
  const messages = computer.shutOut.value
    ? []
    : outgoingTo(computer, id).filter(({ sentAs, missed }) => missed || !sentAs);
  if (messages.length === 0) return null;
  return (
    <section class="scroller" aria-label="Messages" tabIndex={0}>
      <div class="messages">
        {messages.map((message) => (
          <OutgoingMessage key={message.id} computer={computer} message={message} />
        ))}
      </div>
    </section>
  );
}

/** A link can lead to a conversation that is too old to be listed, or to an agent or a terminal that has gone. */
function Lookup({ computer, id }: { computer: Computer; id: string }) {
  const [looked, setLooked] = useState(false);
  const [draft] = useDraft(composerKey(computer.key, id));
  const online = computer.online.value;
  useEffect(() => {
    if (!online) return undefined;
    let current = true;
    const look = async () => {
      const left = isTerminalId(id) && (await computer.link.call("conversation.get", { source: id })).session_id;
      const matches = await computer.search(left || id);
      computer.keepFound([...computer.found.peek(), ...matches]);
      if (left && current && computer.subject(left)) readdress(conversationHash(computer.key, left));
    };
    look()
      .catch(() => {})
      .then(() => setLooked(true));
    return () => {
      current = false;
    };
  }, [computer, id, online]);
  if (isTerminalId(id) && looked)
    return (
      <>
        <Empty icon={SquareTerminal} title="The terminal has closed">
          It left no conversation to carry on.
        </Empty>
        {draft && (
          <footer class="foot">
            <Quote text={draft} />
            <CopyButton text={draft} label="Copy your draft" />
          </footer>
        )}
      </>
    );
  if (!looked)
    return (
      <Empty icon={Laptop} title={computer.name}>
        {online ? "Looking…" : linkLabel(computer)}
      </Empty>
    );
  return (
    <Empty icon={MessageSquareOff} title="Not here">
      {computer.name} has no such agent or conversation. It may have been removed.
    </Empty>
  );
}

function Conversation({ computer, subject, branch }: { computer: Computer; subject: Subject; branch?: string }) {
  const thread = useThread(computer, subject, branch);
  const { id, cwd } = subject;
  const owned = computer.owned.value;
  const folder = useMemo(() => {
    const open = (place: Place) =>
      openSheet(<later.FilesSheet computer={computer} source={id} cwd={cwd} place={place} />);
    return owned ? { path: cwd, open } : undefined;
  }, [computer, id, cwd, owned]);
  const status = computer.online.value ? (
    <span role="status">
      {branch ? (
        <span class="status closed">Branch left behind</span>
      ) : (
        <StateLabel state={subject.state} awaited={subject.awaited} />
      )}
    </span>
  ) : (
    <LinkStatus computer={computer} />
  );
  return (
    <>
      <TopBar
        title={subject.title}
        parent={branch && conversationHash(computer.key, subject.id)}
        subtitle={
          <>
            {status}
            <span>{computer.name}</span>
          </>
        }
      >
        {computer.can(subject, "fork") && (
          <button
            type="button"
            class="button tinted"
            onClick={() => openSheet(<later.ForkSheet computer={computer} source={subject} branch={branch} />)}
          >
            <GitFork size={16} />
            Fork
          </button>
        )}
        <IconButton
          icon={Ellipsis}
          label="Actions"
          onClick={(event) =>
            openSheet(<SubjectMenu computer={computer} subject={subject} branch={branch} at={below(event)} />)
          }
        />
      </TopBar>
      <Folder.Provider value={folder}>
        {/* An agent or a terminal moves to another conversation on /clear, and nothing of the old one may stay. */}
        <Transcript key={subject.sessionId} thread={thread} subject={subject} />
      </Folder.Provider>
      {branch ? (
        <BranchFoot computer={computer} subject={subject} branch={branch} />
      ) : (
        <Foot thread={thread} subject={subject} />
      )}
    </>
  );
}
