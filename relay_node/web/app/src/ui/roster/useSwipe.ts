import { useRef, useState } from "preact/hooks";

const SLOP_PX = 10;
const TRIGGER_PX = 84;
const LONGEST_PX = 140;

/** A drag to the left. The element needs `touch-action: pan-y`, which leaves scrolling to the browser. */
export function useSwipe(onSwiped: () => void) {
  const [distance, setDistance] = useState(0);
  const start = useRef<{ x: number; y: number } | undefined>(undefined);
  const dragged = useRef(false);
  const reset = () => {
    start.current = undefined;
    setDistance(0);
  };
  const handlers = {
    onPointerDown({ clientX, clientY, button }: PointerEvent) {
      start.current = button === 0 ? { x: clientX, y: clientY } : undefined;
      dragged.current = false;
    },
    onPointerMove(event: PointerEvent) {
      if (!start.current || event.buttons === 0) return;
      const left = start.current.x - event.clientX;
      if (!dragged.current && left > SLOP_PX && left > Math.abs(start.current.y - event.clientY)) {
        dragged.current = true;
        (event.currentTarget as Element).setPointerCapture(event.pointerId);
      }
      if (dragged.current) setDistance(Math.max(0, Math.min(left, LONGEST_PX)));
    },
    onPointerUp({ clientX }: PointerEvent) {
      if (dragged.current && start.current && start.current.x - clientX >= TRIGGER_PX) onSwiped();
      reset();
    },
    onPointerCancel: reset,
    onClickCapture(event: MouseEvent) {
      // A drag must not also open the row. A click from the keyboard has no `detail`.
      if (dragged.current && event.detail > 0) event.preventDefault();
    },
  };
  return { distance, armed: distance >= TRIGGER_PX, handlers };
}
