import { useEffect, useRef } from "preact/hooks";
import type { Point } from "./placing";

const HOLD_MS = 450;
const SLOP_PX = 10;

/** A right click, the menu key, or a long press, which an iPhone does not report as a context menu. */
export function useContextMenu(open: (at: Point) => void) {
  const press = useRef<{ x: number; y: number; timer: ReturnType<typeof setTimeout> } | undefined>(undefined);
  const release = () => {
    clearTimeout(press.current?.timer);
    press.current = undefined;
  };
  const show = (at: Point) => {
    if (press.current) ignoreRestOfPress();
    release();
    open(at);
  };
  useEffect(() => release, []);
  // In the capture phase, so that the same element can also be swiped.
  return {
    onContextMenu(event: MouseEvent) {
      event.preventDefault();
      show({ x: event.clientX, y: event.clientY });
    },
    onPointerDownCapture({ pointerType, clientX: x, clientY: y }: PointerEvent) {
      release();
      if (pointerType !== "mouse") press.current = { x, y, timer: setTimeout(() => show({ x, y }), HOLD_MS) };
    },
    onPointerMoveCapture({ clientX, clientY }: PointerEvent) {
      if (press.current && Math.hypot(clientX - press.current.x, clientY - press.current.y) > SLOP_PX) release();
    },
    onPointerUpCapture: release,
    onPointerCancelCapture: release,
  };
}

/** The menu opens under the finger, and lifting it must not choose anything. */
function ignoreRestOfPress(): void {
  const over = new AbortController();
  const options = { capture: true, signal: over.signal };
  const ignore = (event: Event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  for (const type of ["click", "contextmenu"]) addEventListener(type, ignore, options);
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => over.abort(), options);
  // A screen reader clicks with no press before it.
  addEventListener("pointerup", () => setTimeout(() => over.abort(), HOLD_MS), options);
}
