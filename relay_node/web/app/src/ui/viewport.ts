/** iOS lays its keyboard over the page and does not resize it. This tells the styles what is still in view. */
export function followKeyboard(): void {
  const viewport = visualViewport;
  if (!viewport) return;
  const measure = () => {
    const zoomed = viewport.scale > 1.01;
    const { style } = document.documentElement;
    style.setProperty("--covered-top", `${zoomed ? 0 : viewport.offsetTop}px`);
    style.setProperty(
      "--covered-bottom",
      `${zoomed ? 0 : Math.max(0, innerHeight - viewport.height - viewport.offsetTop)}px`,
    );
  };
  viewport.addEventListener("resize", measure);
  viewport.addEventListener("scroll", measure);
}
