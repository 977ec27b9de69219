// What the app can tell about the browser that it runs in.
import { signal } from "@preact/signals";

function matching(query: string) {
  const media = matchMedia(query);
  const matches = signal(media.matches);
  media.addEventListener("change", () => {
    matches.value = media.matches;
  });
  return matches;
}

export const wide = matching("(min-width: 860px)");
export const hasKeyboard = matching("(hover: hover) and (pointer: fine)");
export const installed = matching("(display-mode: standalone)");

export const visible = signal(!document.hidden);
document.addEventListener("visibilitychange", () => {
  visible.value = !document.hidden;
});

/** In seconds, and fresh enough for "5m". */
export const now = signal(Date.now() / 1000);
setInterval(() => {
  now.value = Date.now() / 1000;
}, 20_000);

const agent = navigator.userAgent;
// An iPad calls itself a Mac.
const isIpad = /iPad/.test(agent) || (/Macintosh/.test(agent) && navigator.maxTouchPoints > 1);
export const isIos = isIpad || /iPhone/.test(agent);

export function deviceName(): string {
  const system = isIpad ? "iPad" : /iPhone|Android|Mac|Windows|Linux/.exec(agent)?.[0];
  return `${system ?? "Web"} ${installed.value ? "app" : "browser"}`;
}
