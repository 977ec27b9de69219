import type { ComponentChildren } from "preact";
import type { Member } from "../../state/members";
import { closeSheet, sheet } from "../../state/navigation";
import { toastFailure } from "../../state/toasts";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";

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
  const confirm = () =>
    run(async () => {
      const own = sheet.peek();
      const outcome = action();
      await outcome.catch(() => {});
      if (sheet.peek() === own) (onDone ?? closeSheet)(await outcome);
      else toastFailure(outcome);
    });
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
