// What a search adds to the roster: the sentence that was found, a fork at it, and how far the index is.
import { GitBranch } from "lucide-preact";
import type { Subject } from "../../logic/subjects";
import { withoutMarks } from "../../logic/words";
import type { Hit, IndexProgress, Match } from "../../protocol";
import type { Computer } from "../../state/computer";
import { openSheet } from "../../state/navigation";
import { toastFailure } from "../../state/toasts";
import { Callout, Sentence } from "../parts/Callout";
import { IconButton } from "../parts/IconButton";
import { ForkSheet } from "../sheets/ForkSheet";
import "./search.css";

export function HitSentence({ match, branch }: { match: Match; branch: string | null }) {
  const where = match.inherited ? ", inherited" : branch ? ", on a branch left behind" : "";
  return (
    <span class={match.inherited ? "hit second-hand" : "hit"}>
      <span class="speaker">
        {match.role === "assistant" ? "Agent" : "You"}
        {where}:
      </span>{" "}
      <bdi>{match.parts.map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : withoutMarks(part)))}</bdi>
    </span>
  );
}

export function ForkAtHit({ computer, subject, hit }: { computer: Computer; subject: Subject; hit: Hit }) {
  const [id, branch] = [hit.match?.fork_before, hit.branch ?? undefined];
  const open = async () => {
    const prompt = id && (await computer.link.call("conversation.read", { source: hit.source, branch, id }));
    const before = prompt ? ({ id, role: "user", text: prompt.text, forkable: true } as const) : undefined;
    openSheet(<ForkSheet computer={computer} source={subject} branch={branch} before={before} />);
  };
  return <IconButton icon={GitBranch} label={`Fork ${subject.title} there`} onClick={() => toastFailure(open())} />;
}

export function IndexNote({ index }: { index: IndexProgress | null }) {
  if (!index)
    return (
      <p class="hint index-note">The index is turned off, so only titles and first and last words were searched.</p>
    );
  if (index.problem)
    return (
      <Callout tone="warning">
        <Sentence text={index.problem} />
      </Callout>
    );
  if (index.done === index.total) return null;
  return (
    <label class="hint index-note">
      Indexing, newest first: {index.done.toLocaleString("en")} of {index.total.toLocaleString("en")} conversations
      <progress value={index.done} max={index.total} />
    </label>
  );
}
