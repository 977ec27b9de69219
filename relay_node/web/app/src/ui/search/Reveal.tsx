import { useEffect } from "preact/hooks";
import type { Thread } from "../../state/thread";
import { toast } from "../../state/toasts";
import "./search.css";

const PAGE_LENGTH = 500;

interface Props {
  thread: Thread;
  message: string;
  /** Stops following the end, and brings an element into view. */
  show(element: Element): void;
}

/** Reads back to a message that a search found, and marks it. */
export function Reveal({ thread, message, show }: Props) {
  const messages = thread.messages.value;
  const isThere = messages.some(({ id }) => id === message);
  const able = thread.loaded.value && thread.computer.online.value;
  useEffect(() => {
    if (isThere || !able) return;
    if (thread.more.value) thread.loadOlder(PAGE_LENGTH);
    else toast("That message is no longer in this conversation.");
  }, [thread, message, isThere, able, messages[0]?.id]);
  useEffect(() => {
    const entry = isThere && document.querySelector(`[data-message="${CSS.escape(message)}"]`);
    if (!entry) return undefined;
    entry.setAttribute("aria-current", "true");
    show(entry);
    return () => entry.removeAttribute("aria-current");
  }, [message, isThere]);
  return null;
}
