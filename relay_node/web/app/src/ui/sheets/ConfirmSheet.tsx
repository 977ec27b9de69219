import type { ComponentChildren } from "preact";
import type { Member } from "../../state/members";
import { closeSheet } from "../../state/navigation";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { finishInSheet, useAction } from "../parts/useAction";

interface Props<T> {
  title: string;
  verb: string;
  look?: "danger" | "primary";
  /** What is acted on, shown above the explanation. */
  subject?: ComponentChildren;
  /** The agent that is acted on, if it is one. */
  about?: Member;
  children: ComponentChildren;
  /** Another way to go on, shown below the explanation. */
  otherwise?: ComponentChildren;
  action(): Promise<T>;
  /** In place of closing the sheet. It is not called if the person has moved on meanwhile. */
  onDone?(result: T): void;
}

export function ConfirmSheet<T>(props: Props<T>) {
  const { title, verb, look = "danger", subject, about, children, otherwise, action, onDone } = props;
  const { busy, error, run } = useAction();
  const confirm = () => run(() => finishInSheet(action, onDone));
  return (
    <Sheet title={title}>
      {subject}
      <p>{children}</p>
      {otherwise}
      <Failure error={error} about={about} />
      <div class="buttons">
        <button type="button" class="button" onClick={closeSheet}>
          {busy ? "Hide" : "Cancel"}
        </button>
        <button type="button" class={`button ${look}`} aria-busy={busy} onClick={confirm}>
          {busy && <span class="spinner" />}
          {verb}
        </button>
      </div>
    </Sheet>
  );
}
