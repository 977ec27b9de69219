import { GitFork, Image } from "lucide-preact";
import { count } from "../../logic/words";
import type { Message } from "../../protocol";
import { Markdown } from "../text/Markdown";
import { ToolFold } from "./ToolFold";

interface Props {
  message: Message;
  inherited: boolean;
  source?: string;
}

export function MessageView({ message, inherited, source }: Props) {
  const { role, text, tool, images = 0, shortened } = message;
  const speaker = (name: string) => (inherited ? `${name}, inherited` : name);
  const cut = shortened && <p class="hint">Shortened here. All of it is on the computer.</p>;
  if (tool)
    return (
      <ToolFold title={text} tool={tool}>
        {cut}
      </ToolFold>
    );
  switch (role) {
    case "user":
      return (
        <article class="message user" aria-label={speaker("You")}>
          <Said text={text} images={images} />
          {cut}
        </article>
      );
    case "assistant":
      return (
        <article class="message assistant" aria-label={speaker("Agent")}>
          <Markdown text={text} />
          {cut}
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
            <small>Everything above is inherited</small>
          </summary>
          <p class="verbatim">{text}</p>
        </details>
      );
    default:
      return <p class="note verbatim">{text}</p>;
  }
}

/** What a person wrote, as they wrote it. */
export function Said({ text, images }: { text: string; images: number }) {
  return (
    <>
      {images > 0 && (
        <p class="attached">
          <Image size={15} />
          {count(images, "image")}
        </p>
      )}
      {text && (
        <p class="verbatim" dir="auto">
          {text}
        </p>
      )}
    </>
  );
}
