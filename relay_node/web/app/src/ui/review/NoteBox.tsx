import { useLayoutEffect, useRef } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import { wide } from "../../state/device";
import { type Note, placeOf } from "./notes";
import type { Notes } from "./useNotes";

export function NoteBox({ note, notes }: { note: Note; notes: Notes }) {
  if (notes.open === note.id) return <Editor note={note} notes={notes} />;
  return (
    <button type="button" class="line-note" dir="auto" onClick={() => notes.write(note)}>
      <span class="unseen">Edit the note: </span>
      {note.text}
    </button>
  );
}

function Editor({ note, notes }: { note: Note; notes: Notes }) {
  const box = useRef<HTMLTextAreaElement>(null);
  // On a phone, the keyboard would cover the lines that may be tapped next.
  useLayoutEffect(() => {
    box.current?.parentElement?.scrollIntoView({ block: "nearest" });
    if (wide.peek()) box.current?.focus({ preventScroll: true });
  }, []);
  return (
    <div class="line-note open">
      <textarea
        ref={box}
        rows={2}
        dir="auto"
        aria-label={`Note on ${revealed(placeOf(note))}`}
        placeholder="Write a note, or tap another line to take in more"
        value={note.text}
        onInput={({ currentTarget }) => notes.write({ ...note, text: currentTarget.value })}
      />
      <div>
        <button type="button" class="button quiet" onClick={() => notes.remove(note.id)}>
          Delete
        </button>
        <button type="button" class="button tinted" onClick={notes.close}>
          Done
        </button>
      </div>
    </div>
  );
}
