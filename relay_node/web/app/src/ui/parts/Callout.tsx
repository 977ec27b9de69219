import { CircleAlert, Info, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Problem } from "../../logic/problems";

const ICONS = { info: Info, warning: TriangleAlert, error: CircleAlert };

interface Props {
  tone: keyof typeof ICONS;
  children: ComponentChildren;
  action?: ComponentChildren;
}

export function Callout({ tone, children, action }: Props) {
  const Icon = ICONS[tone];
  return (
    <div class={`callout ${tone}`} role={tone === "error" ? "alert" : undefined}>
      <Icon size={18} />
      <div>{children}</div>
      {action}
    </div>
  );
}

export function ProblemCallout({ problem }: { problem: Problem }) {
  return (
    <Callout tone="error">
      <strong>
        <Sentence text={problem.what} />
      </strong>
      <p>
        <Sentence text={problem.next} />
      </p>
    </Callout>
  );
}

/** The node's sentences, like the app's, put commands in backticks. */
export function Sentence({ text }: { text: string }) {
  return <>{text.split("`").map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}
