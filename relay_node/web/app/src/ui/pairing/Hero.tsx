import type { ComponentChildren } from "preact";

/** A screen with one purpose, under the app's icon. */
export function Hero({ title, children }: { title?: string; children: ComponentChildren }) {
  return (
    <div class="scroller">
      <div class="hero">
        <img src="icon.svg" alt="" width={72} height={72} />
        {title && <h1>{title}</h1>}
        {children}
      </div>
    </div>
  );
}
