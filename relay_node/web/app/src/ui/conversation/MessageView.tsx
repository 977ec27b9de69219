import { untracked } from "@preact/signals";
import { GitBranch, GitFork, Image, Mail, Paperclip, Radio } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { NODE, wordsOf } from "../../logic/authors";
import { attachmentsIn } from "../../logic/paths";
import { count, withTilde } from "../../logic/words";
import type { Message } from "../../protocol";
import { openSheet } from "../../state/navigation";
import type { Thread } from "../../state/thread";
import { IconButton } from "../parts/IconButton";
import { MessageSheet } from "../sheets/MessageSheet";
import { FileLink } from "../text/FileLink";
import { Markdown } from "../text/Markdown";
import { Note } from "./Note";
import { Shortened } from "./Shortened";
import { ToolFold } from "./ToolFold";

interface Props {
  thread: Thread;
  message: Message;
  inherited: boolean;
  source?: string;
}

export function MessageView(props: Props) {
  const { thread, message } = props;
  if (!message.shortened) return draw(props);
  return (
    // A running tool's message is replaced when it ends, and is then read afresh.
    <Shortened key={message.tool?.status} thread={thread} message={message}>
      {(longer, offer) => draw({ ...props, message: longer }, offer)}
    </Shortened>
  );
}

function draw({ thread, message, inherited, source }: Props, rest?: ComponentChildren) {
  const { role, text, tool, sender, images = 0 } = message;
  const speaker = (name: string) => (inherited ? `${name}, inherited` : name);
  const home = thread.computer.description.peek().user_home;
  if (tool)
    return (
      <ToolFold title={text} tool={tool} home={home}>
        {rest}
      </ToolFold>
    );
  if (role === "user" && sender)
    return (
      <article
        class={sender === NODE ? "message relayed by-node" : "message relayed"}
        aria-label={speaker(`From ${sender}`)}
      >
        <p class="sender">
          {sender === NODE ? <Radio size={14} /> : <Mail size={14} />}
          From {sender}
        </p>
        <Said text={wordsOf(sender, sender === NODE ? withTilde(text, home) : text)} images={images} />
        {rest}
      </article>
    );
  switch (role) {
    case "user":
      return (
        <div class="prompt">
          <article class="message user" aria-label={speaker("You")}>
            <Said text={text} images={images} />
            {rest}
          </article>
          {canFork(thread) && (
            <IconButton
              icon={GitBranch}
              label="Fork or rewind from this message"
              onClick={() => openSheet(<MessageSheet thread={thread} message={message} />)}
            />
          )}
        </div>
      );
    case "assistant":
      return (
        <article class="message assistant" aria-label={speaker("Agent")}>
          <Markdown text={text} />
          {rest}
        </article>
      );
    case "brief":
      return (
        <details class="fork-point">
          <summary>
            <span>
              <GitFork size={15} />
              <span>{source && !inherited ? `Forked from ${source}` : "Forked here"}</span>
            </span>
            {!inherited && <small>Everything above is inherited</small>}
          </summary>
          <p class="verbatim">{text}</p>
        </details>
      );
    default:
      return (
        <>
          <Note message={message} />
          {rest}
        </>
      );
  }
}

/** Untracked: a harness's abilities do not change, and every message would be drawn again with the roster. */
const canFork = ({ computer, id }: Thread): boolean =>
  untracked(() => {
    const subject = computer.subject(id);
    return !subject || computer.can(subject, "fork");
  });

/** What a person wrote, as they wrote it. */
export function Said({ text, images }: { text: string; images: number }) {
  const { words, files } = attachmentsIn(text);
  return (
    <>
      {images > 0 && (
        <p class="attached">
          <Image size={15} />
          {count(images, "image")}
        </p>
      )}
      {files.map(({ path, name }) => (
        <p key={path} class="attached">
          <Paperclip size={15} />
          <FileLink words={path} isTarget>
            {name}
          </FileLink>
        </p>
      ))}
      {words && (
        <p class="verbatim" dir="auto">
          {words}
        </p>
      )}
    </>
  );
}
