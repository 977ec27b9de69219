import { useLayoutEffect, useRef } from "preact/hooks";
import { hasKeyboard } from "../../state/device";

/** Gives the props of a textarea that grows with its text, and that Enter sends. */
export function useMessageBox(value: string, send: () => void) {
  const ref = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (!ref.current) return;
    ref.current.style.height = "auto";
    ref.current.style.height = `${ref.current.scrollHeight}px`;
  }, [value]);
  const onKeyDown = (event: KeyboardEvent) => {
    // On a phone, Enter is the only way to a new line.
    const sends = event.ctrlKey || event.metaKey || (hasKeyboard.value && !event.shiftKey);
    if (event.key !== "Enter" || event.isComposing || !sends) return;
    event.preventDefault();
    send();
  };
  return { ref, value, onKeyDown, rows: 1, dir: "auto" } as const;
}
