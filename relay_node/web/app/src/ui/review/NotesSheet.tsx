import { Trash2 } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { conversationHash } from "../../logic/routes";
import type { Subject } from "../../logic/subjects";
import { takesMessages } from "../../logic/terminals";
import { revealed } from "../../logic/untrusted";
import { count } from "../../logic/words";
import type { Computer } from "../../state/computer";
import { useDraft } from "../../state/drafts";
import { closeSheet, go } from "../../state/navigation";
import { send } from "../../state/outbox";
import { CopyButton } from "../parts/CopyButton";
import { Failure } from "../parts/Failure";
import { Field } from "../parts/Field";
import { IconButton } from "../parts/IconButton";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";
import { inOrder, messageOf, placeOf, quoteOf } from "./notes";
import { notesKey, useNotes } from "./useNotes";

/** All notes on an agent's changes, whichever turn they were written in. */
export function NotesSheet({
  computer,
  subject: shown,
  root,
}: {
  computer: Computer;
  subject: Subject;
  root?: string;
}) {
  const subject = computer.subject(shown.id) ?? shown;
  const { written, remove } = useNotes(computer, shown);
  const [closing, setClosing] = useDraft(`${notesKey(computer, shown)}/closing`);
  const message = messageOf(written, closing, root === subject.cwd ? undefined : root);
  const sending = useAction();
  const sendAll = async () => {
    await send(computer, subject.id, message, []);
    remove(...written.map(({ id }) => id));
    setClosing("");
    go(conversationHash(computer.key, subject.id));
  };
  useEffect(() => {
    if (written.length === 0) closeSheet();
  }, [written.length]);
  return (
    <Sheet title={count(written.length, "note")}>
      <div class="stack">
        <ul class="stack notes">
          {inOrder(written).map((note) => (
            <li key={note.id}>
              <div class="note-place">
                <span>{revealed(placeOf(note))}</span>
                <IconButton
                  icon={Trash2}
                  label={`Delete the note on ${placeOf(note)}`}
                  onClick={() => remove(note.id)}
                />
              </div>
              <pre>{revealed(quoteOf(note))}</pre>
              <p class="verbatim" dir="auto">
                {note.text}
              </p>
            </li>
          ))}
        </ul>
        <Field label="Anything else">
          <textarea rows={2} dir="auto" value={closing} onInput={(event) => setClosing(event.currentTarget.value)} />
        </Field>
        <div class="confirm">
          <Failure error={sending.error} />
          {takesMessages(subject) ? (
            <button type="button" class="button primary wide" onClick={() => sending.run(sendAll)}>
              Send as one message
            </button>
          ) : (
            <>
              <p class="hint">
                This conversation takes no messages from here. Paste the notes into it, or into a fork.
              </p>
              <CopyButton text={message} label="Copy the notes" />
            </>
          )}
        </div>
      </div>
    </Sheet>
  );
}
