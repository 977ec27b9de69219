import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { closeSheet } from "../../state/navigation";

/** Gives the props of a modal. The browser's own dialog keeps the focus inside, and closes on Escape or Android's Back. */
export function useDialog(ref: RefObject<HTMLDialogElement | null>) {
  useLayoutEffect(() => {
    const element = ref.current;
    element?.showModal();
    return () => element?.close(); // Gives the focus back to whatever opened it.
  }, [ref]);
  return {
    ref,
    onClose: ({ currentTarget }: Event) => (currentTarget as Element).isConnected && closeSheet(),
    onPointerDown: ({ target, currentTarget }: Event) => target === currentTarget && closeSheet(),
  };
}
