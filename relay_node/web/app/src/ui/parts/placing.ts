// Where a menu goes on a wide screen.

export interface Point {
  x: number;
  y: number;
}

const MARGIN_PX = 8;

/** Under the button that was pressed. */
export function below({ currentTarget }: Event): Point {
  const { left, bottom } = (currentTarget as Element).getBoundingClientRect();
  return { x: left, y: bottom };
}

/** Puts a fixed element's corner at a point, or as near as keeps all of it in view. */
export function place(element: HTMLElement, { x, y }: Point): void {
  const within = (start: number, room: number) => `${Math.max(MARGIN_PX, Math.min(start, room - MARGIN_PX))}px`;
  element.style.left = within(x, innerWidth - element.offsetWidth);
  element.style.top = within(y, innerHeight - element.offsetHeight);
}

/** To the right of `anchor`, or to its left if there is no room. */
export function placeBeside(element: HTMLElement, anchor: Element): void {
  const { left, right, top } = anchor.getBoundingClientRect();
  const fits = right + element.offsetWidth + MARGIN_PX <= innerWidth;
  place(element, { x: fits ? right : left - element.offsetWidth, y: top - 6 });
}
