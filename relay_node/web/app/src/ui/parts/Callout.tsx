import { CircleAlert, Info, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Problem } from "../../logic/problems";

const ICONS = { info: Info, warning: TriangleAlert, error: CircleAlert };

interface Props {
  tone: keyof typeof ICONS;
  children: ComponentChildren;
  action?: ComponentChildren;
}

/** An error in a sheet brings itself into view, since the sheet may be longer than the screen. */
export function Callout({ tone, children, action }: Props) {
  const Icon = ICONS[tone];
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (tone === "error" && element.current?.closest("dialog")) element.current.scrollIntoView({ block: "nearest" });
  }, [tone]);
  return (
    <div ref={element} class={`callout ${tone}`} role={tone === "error" ? "alert" : undefined}>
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
      {problem.way && (
        <div class="buttons">
          <a class="button" href={problem.way.hash}>
            {problem.way.label}
          </a>
        </div>
      )}
    </Callout>
  );
}

/** The node's sentences, like the app's, put commands in backticks. */
export function Sentence({ text }: { text: string }) {
  return <>{text.split("`").map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}
