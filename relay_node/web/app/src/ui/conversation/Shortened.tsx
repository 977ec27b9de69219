import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { beginReading, withExcerpt } from "../../logic/shortened";
import type { Message } from "../../protocol";
import type { Thread } from "../../state/thread";
import { Failure } from "../parts/Failure";
import { useAction } from "../parts/useAction";

interface Props {
  thread: Thread;
  message: Message;
  /** Draws as much of the message as has come, and the offer of the rest. */
  children(message: Message, offer: ComponentChildren): ComponentChildren;
}

export function Shortened({ thread, message, children }: Props) {
  const [reading, setReading] = useState(() => beginReading(message));
  const { busy, error, run } = useAction();
  const readOn = () =>
    run(async () => {
      let longer = reading;
      for (const { part, offset } of reading.unread)
        longer = withExcerpt(longer, part, await thread.excerpt(message.id, part, offset));
      setReading(longer);
    });
  const offer = reading.unread.length > 0 && (
    <div class="rest">
      <Failure error={error} />
      <button type="button" class="button quiet wide" aria-busy={busy} data-unfolds onClick={readOn}>
        {busy && <span class="spinner" />}
        Show the rest
      </button>
    </div>
  );
  return <>{children(reading.message, offer)}</>;
}
