import { toggled } from "../../logic/changes";
import type { AnswerParams, Question } from "../../protocol";
import { useDraft } from "../../state/drafts";
import { Choices } from "../parts/Choices";

export type Answer = Omit<AnswerParams, "id">;

interface Reply {
  labels: string[];
  own: string;
}

interface Props {
  questions: Question[];
  draftKey: string;
  wordless?: boolean;
  onAnswer(answer: Answer): void;
}

export function Questions({ questions, draftKey, wordless, onAnswer }: Props) {
  const [draft, setDraft] = useDraft(draftKey);
  const saved: Reply[] = JSON.parse(draft || "[]");
  const replies = questions.map((_, index) => saved[index] ?? { labels: [], own: "" });
  const answers = replies.map(({ labels, own }) => (own.trim() && !wordless ? [...labels, own.trim()] : labels));
  const submit = () =>
    onAnswer({
      decision: "allow",
      answers: Object.fromEntries(questions.map(({ id }, index) => [id, answers[index] ?? []])),
    });
  return (
    <>
      {questions.map((question, index) => (
        <OneQuestion
          key={question.id}
          question={question}
          wordless={wordless}
          reply={replies[index] as Reply}
          onReply={(reply) => setDraft(JSON.stringify(replies.with(index, reply)))}
        />
      ))}
      <div class="buttons">
        <button type="button" class="button" onClick={() => onAnswer({ decision: "deny" })}>
          Skip
        </button>
        <button
          type="button"
          class="button primary"
          disabled={answers.some((answer) => answer.length === 0)}
          onClick={submit}
        >
          Answer
        </button>
      </div>
    </>
  );
}

interface OneProps {
  question: Question;
  reply: Reply;
  wordless?: boolean;
  onReply(reply: Reply): void;
}

function OneQuestion({ question, reply, wordless, onReply }: OneProps) {
  const { text, choices, multiple } = question;
  return (
    <div class="question">
      <Choices
        legend={text}
        multiple={multiple}
        options={choices.map(({ label, description }) => ({ value: label, label, hint: description }))}
        chosen={reply.labels}
        onChoose={(label) =>
          onReply(multiple ? { ...reply, labels: toggled(reply.labels, label) } : { labels: [label], own: "" })
        }
      />
      {!wordless && (
        <input
          aria-label={`Your own answer to: ${text}`}
          placeholder="Or in your own words"
          value={reply.own}
          onInput={(event) => onReply({ labels: multiple ? reply.labels : [], own: event.currentTarget.value })}
        />
      )}
    </div>
  );
}
