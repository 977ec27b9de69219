import type { ComponentChildren } from "preact";
import { closeSheet } from "../../state/navigation";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";

interface Props {
  title: string;
  verb: string;
  children: ComponentChildren;
  action(): Promise<unknown>;
}

export function ConfirmSheet({ title, verb, children, action }: Props) {
  const { busy, error, run } = useAction();
  return (
    <Sheet title={title}>
      <p>{children}</p>
      <Failure error={error} />
      <div class="buttons">
        <button type="button" class="button" onClick={closeSheet}>
          Cancel
        </button>
        <button
          type="button"
          class="button danger"
          aria-busy={busy}
          onClick={() => run(() => action().then(closeSheet))}
        >
          {verb}
        </button>
      </div>
    </Sheet>
  );
}
