import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { wide } from "../../state/device";
import { closeSheet } from "../../state/navigation";
import { IconButton } from "./IconButton";
import { useDialog } from "./useDialog";
import { useSwipe } from "./useSwipe";

export function Sheet({ title, children }: { title: string; children: ComponentChildren }) {
  const element = useRef<HTMLDialogElement>(null);
  const dialog = useDialog(element);
  const swipe = useSwipe("down", closeSheet);
  useLayoutEffect(() => element.current?.querySelector("h2")?.focus(), []);
  return (
    <dialog class="sheet" style={{ translate: `0 ${swipe.distance}px` }} aria-label={title} {...dialog}>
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
