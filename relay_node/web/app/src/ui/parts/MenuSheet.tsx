import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { wide } from "../../state/device";
import { Menu, type MenuItem } from "./Menu";
import { type Point, place } from "./placing";
import { Sheet } from "./Sheet";
import { useDialog } from "./useDialog";

interface Props {
  title: string;
  hint?: ComponentChildren;
  items: MenuItem[];
  at: Point;
}

/** A sheet on a phone. On a wide screen, a menu at the place where it was asked for. */
export function MenuSheet(props: Props) {
  if (wide.value) return <Floating {...props} />;
  return (
    <Sheet title={props.title}>
      {props.hint && <p class="hint">{props.hint}</p>}
      <Menu items={props.items} />
    </Sheet>
  );
}

function Floating({ title, items, at }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  const dialog = useDialog(element);
  useLayoutEffect(() => {
    if (element.current) place(element.current, at);
  }, [at, items.length]);
  return (
    <dialog class="floating" aria-label={title} {...dialog}>
      <div>
        <h2 dir="auto">{title}</h2>
        <Menu items={items} floating />
      </div>
    </dialog>
  );
}
