import { ChevronLeft } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  title: string;
  /** Where Back leads, if not to the roster. */
  parent?: string;
  subtitle?: ComponentChildren;
  children?: ComponentChildren;
}

/** The head of every screen but the roster. It takes the focus, so that a screen reader says where it is. */
export function TopBar({ title, parent, subtitle, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    if (!document.activeElement?.matches("input, textarea")) heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <header class="top-bar">
      <a class={parent ? "icon-button back nested" : "icon-button back"} href={parent ?? "#/"} aria-label="Back">
        <ChevronLeft size={26} />
      </a>
      <div class="titles">
        <h1 ref={heading} tabIndex={-1} dir="auto">
          {title}
        </h1>
        {subtitle && <p>{subtitle}</p>}
      </div>
      {children}
    </header>
  );
}
