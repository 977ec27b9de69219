import { useRef, useState } from "preact/hooks";

const SLOP_PX = 10;
const TRIGGER_PX = 84;

/** A drag in one direction. The element's `touch-action` must keep the browser from scrolling that way. */
export function useSwipe(direction: "left" | "down", onSwiped: () => void) {
  const [distance, setDistance] = useState(0);
  const start = useRef<PointerEvent | undefined>(undefined);
  const dragged = useRef(false);
  const travel = (from: PointerEvent, to: PointerEvent) => {
    const [left, down] = [from.clientX - to.clientX, to.clientY - from.clientY];
    return direction === "left" ? { along: left, across: down } : { along: down, across: left };
  };
  const reset = () => {
    start.current = undefined;
    setDistance(0);
  };
  const handlers = {
    onPointerDown(event: PointerEvent) {
      start.current = event.button === 0 ? event : undefined;
      dragged.current = false;
    },
    onPointerMove(event: PointerEvent) {
      if (!start.current || event.buttons === 0) return;
      const { along, across } = travel(start.current, event);
      if (!dragged.current && along > SLOP_PX && along > Math.abs(across)) {
        dragged.current = true;
        (event.currentTarget as Element).setPointerCapture(event.pointerId);
      }
      if (dragged.current) setDistance(Math.max(0, along));
    },
    onPointerUp(event: PointerEvent) {
      if (dragged.current && start.current && travel(start.current, event).along >= TRIGGER_PX) onSwiped();
      reset();
    },
    onPointerCancel: reset,
    onClickCapture(event: MouseEvent) {
      // A drag must not also follow a link. A click from the keyboard has no `detail`.
      if (dragged.current && event.detail > 0) event.preventDefault();
    },
  };
  return { distance, armed: distance >= TRIGGER_PX, handlers };
}
