import type { Computer } from "../../state/computer";
import { openSheet } from "../../state/navigation";
import { discard, type Outgoing, retry } from "../../state/outbox";
import { toastFailure } from "../../state/toasts";
import { Sentence } from "../parts/Callout";
import { ForkSheet } from "../sheets/ForkSheet";
import { Said } from "./MessageView";

export function OutgoingMessage({ computer, message }: { computer: Computer; message: Outgoing }) {
  const { text, images, problem, held, left } = message;
  const online = computer.online.value;
  return (
    <div class="entry outgoing">
      <article class="message user" aria-label="You, not yet delivered">
        <Said text={text} images={images.length} />
      </article>
      <p class={problem ? "invalid" : undefined} role="status">
        {problem ? (
          <Sentence text={`Not sent. ${problem}`} />
        ) : online ? (
          "Sending…"
        ) : (
          `Sends when ${computer.name} is back`
        )}
      </p>
      <div>
        {held && (
          <button
            type="button"
            class="button quiet"
            onClick={() =>
              openSheet(
                <ForkSheet
                  computer={computer}
                  source={computer.subject(message.agent) ?? message.agent}
                  refused={message}
                />,
              )
            }
          >
            Send to a fork
          </button>
        )}
        {problem && (
          <button type="button" class="button quiet" onClick={() => toastFailure(retry(message))}>
            Try again
          </button>
        )}
        {(problem || (!left && !online)) && (
          <button type="button" class="button quiet" onClick={() => toastFailure(discard(message))}>
            Discard
          </button>
        )}
      </div>
    </div>
  );
}
