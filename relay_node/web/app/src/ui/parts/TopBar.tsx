import { ChevronLeft } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  title: string;
  subtitle?: ComponentChildren;
  children?: ComponentChildren;
}

/** The head of a screen that opens from the roster. It takes the focus, so that a screen reader says where it is. */
export function TopBar({ title, subtitle, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    if (!document.activeElement?.matches("input, textarea")) heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <header class="top-bar">
      <a class="icon-button back" href="#/" aria-label="Back">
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
