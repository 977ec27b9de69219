import { isBusy } from "../../logic/subjects";
import { takesMessages } from "../../logic/terminals";
import type { Computer } from "../../state/computer";
import { openSheet } from "../../state/navigation";
import { canDiscard, discard, isHeldUp, type Outgoing, retry, sendAgain } from "../../state/outbox";
import { toastFailure } from "../../state/toasts";
import * as later from "../later";
import { Sentence } from "../parts/Callout";
import { CopyButton } from "../parts/CopyButton";
import { Failure } from "../parts/Failure";
import { useAction } from "../parts/useAction";
import { Said } from "./MessageView";

export function OutgoingMessage({ computer, message }: { computer: Computer; message: Outgoing }) {
  const { text, images, attachments, problem, held, deferred, sentAs, missed } = message;
  const subject = computer.subject(message.agent);
  const waiting =
    !sentAs &&
    (isHeldUp(message)
      ? "Waits for the message above"
      : (deferred || !computer.online.value) && `Sends when ${computer.name} is back`);
  const underWay = missed
    ? "The terminal stopped without reading this"
    : sentAs && subject && isBusy(subject) && "In the terminal, to be read at the next step";
  const { busy, error, run } = useAction();
  const gone = !subject;
  const forkTakesIt = subject && (held || (problem && subject.live && !takesMessages(subject)));
  return (
    <div class="entry outgoing">
      <article class="message user" aria-label="You, not yet delivered">
        <Said text={text} images={images.length} />
        {attachments && <later.AttachedFiles computer={computer} files={attachments} />}
      </article>
      <p class={problem ? "invalid" : undefined} role="status">
        {problem ? <Sentence text={gone ? "Not sent." : `Not sent. ${problem}`} /> : waiting || underWay || "Sending…"}
      </p>
      <Failure error={error} />
      <div>
        {forkTakesIt && (
          <button
            type="button"
            class="button quiet"
            onClick={() => openSheet(<later.ForkSheet computer={computer} source={subject} refused={message} />)}
          >
            Send to a fork
          </button>
        )}
        {gone && text && <CopyButton text={text} label="Copy" />}
        {problem && !gone && (
          <button type="button" class="button quiet" onClick={() => toastFailure(retry(message))}>
            Try again
          </button>
        )}
        {missed && subject && takesMessages(subject) && (
          <button
            type="button"
            class="button quiet"
            aria-busy={busy}
            onClick={() => run(() => sendAgain(computer, message))}
          >
            Send again
          </button>
        )}
        {(problem || waiting || missed || attachments) && (deferred || canDiscard(message)) && (
          <button type="button" class="button quiet" onClick={() => toastFailure(discard(message))}>
            Discard
          </button>
        )}
      </div>
    </div>
  );
}
