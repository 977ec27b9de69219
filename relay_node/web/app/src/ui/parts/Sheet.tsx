import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { wide } from "../../state/device";
import { closeSheet } from "../../state/navigation";
import { IconButton } from "./IconButton";
import { useSwipe } from "./useSwipe";

/** A modal sheet. The browser's own dialog keeps the focus inside, and closes on Escape or Android's Back. */
export function Sheet({ title, children }: { title: string; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const swipe = useSwipe("down", closeSheet);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector("h2")?.focus();
    return () => element?.close(); // Gives the focus back to whatever opened the sheet.
  }, []);
  return (
    <dialog
      ref={dialog}
      class="sheet"
      style={{ translate: `0 ${swipe.distance}px` }}
      aria-label={title}
      onClose={({ currentTarget }) => currentTarget.isConnected && closeSheet()}
      onPointerDown={({ target, currentTarget }) => target === currentTarget && closeSheet()}
    >
      <header {...(wide.value ? {} : swipe.handlers)}>
        <h2 tabIndex={-1} dir="auto">
          {title}
        </h2>
        <IconButton icon={X} label="Close" onClick={closeSheet} />
      </header>
      <div class="sheet-body">{children}</div>
    </dialog>
  );
}
