import { useMemo, useState } from "preact/hooks";
import { idAsSource, type Subject } from "../../logic/subjects";
import type { Computer } from "../../state/computer";
import { composerKey, useDraft } from "../../state/drafts";
import type { Note } from "./notes";

export interface Notes {
  all: Note[];
  /** Those with something in them. */
  written: Note[];
  /** The id of the one that is being written. */
  open?: string;
  /** Adds it or replaces it, and opens it. */
  write(note: Note): void;
  close(): void;
  remove(...ids: string[]): void;
}

export const notesKey = (computer: Computer, subject: Subject): string =>
  composerKey(computer.key, `${idAsSource(subject)}/notes`);

/** They are a draft, so each letter is stored as it is typed. */
export function useNotes(computer: Computer, subject: Subject): Notes {
  const key = notesKey(computer, subject);
  const [stored, store] = useDraft(key);
  const [open, setOpen] = useState<string>();
  return useMemo(() => {
    const all = (JSON.parse(stored || "[]") as Note[]).filter(({ id, text }) => text.trim() || id === open);
    const written = all.filter(({ text }) => text.trim());
    const save = (notes: Note[]) => store(notes.length > 0 ? JSON.stringify(notes) : "");
    return {
      all,
      written,
      open,
      write(note) {
        save([...written.filter(({ id }) => id !== note.id), note]);
        setOpen(note.id);
      },
      close() {
        save(written);
        setOpen(undefined);
      },
      remove: (...ids) => save(all.filter(({ id }) => !ids.includes(id))),
    };
  }, [key, stored, open]);
}
