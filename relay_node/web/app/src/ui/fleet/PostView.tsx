import { TriangleAlert } from "lucide-preact";
import { isMisattributed, NODE, OWNER } from "../../logic/authors";
import { conversationHash } from "../../logic/routes";
import { revealed } from "../../logic/untrusted";
import { moment } from "../../logic/words";
import type { Post } from "../../protocol";
import type { Computer } from "../../state/computer";

const KINDS = { post: undefined, notice: "Notice", fold: "Folded", accept: "Accepted" };

/** It is headed by the writer that the node saw, never by a name that the writer only claims. */
export function PostView({ computer, post }: { computer: Computer; post: Post }) {
  const { writer, author, kind, at, text } = post;
  const claimed = isMisattributed(post);
  const signature = claimed ? writer : author;
  const subject = computer.subjects.value.find(({ identity }) => identity === writer);
  const role = { [OWNER]: computer.owned.value ? "You" : "The owner", [NODE]: NODE }[writer];
  return (
    <li class="post">
      <div class="row-title">
        <strong dir="auto">
          {subject ? <a href={conversationHash(computer.key, subject.id)}>{subject.title}</a> : (role ?? writer)}
        </strong>
        {KINDS[kind] && <span class="tag">{KINDS[kind]}</span>}
        <time>{moment(at)}</time>
      </div>
      {(subject || signature !== writer) && <p class="signature">{revealed(signature)}</p>}
      <p class="verbatim" dir="auto">
        {text}
      </p>
      {claimed && (
        <p class="claim">
          <TriangleAlert size={14} />
          <span>Signed as {revealed(author)}, which is not its writer.</span>
        </p>
      )}
    </li>
  );
}
