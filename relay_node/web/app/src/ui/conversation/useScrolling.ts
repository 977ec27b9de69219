import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";

const END_SLACK_PX = 48;
const LOAD_AHEAD_PX = 1200;

/**
 * Keeps a transcript at its end while it grows, unless the person has scrolled up, and keeps their place when older
 * messages appear above. Safari has no scroll anchoring, so that is done here for every browser.
 */
export function useScrolling(firstMessage: string | undefined, loadOlder: () => void) {
  const scroller = useRef<HTMLElement>(null);
  const following = useRef(true);
  const lastTop = useRef(0);
  const [atEnd, setAtEnd] = useState(true);

  const toEnd = useCallback(() => {
    const element = scroller.current;
    following.current = true;
    setAtEnd(true);
    if (!element) return;
    element.scrollTop = element.scrollHeight;
    lastTop.current = element.scrollTop;
  }, []);

  useLayoutEffect(() => {
    const element = scroller.current;
    const observer = new ResizeObserver(() => following.current && toEnd());
    for (const box of [element, element?.firstElementChild]) if (box) observer.observe(box);
    // Unfolding something is reading it: the page must not run on to its end.
    const stay = ({ target }: Event) => {
      if (target instanceof Element && target.closest("summary, [data-unfolds]")) following.current = false;
    };
    element?.addEventListener("click", stay);
    return () => observer.disconnect();
  }, [toEnd]);

  // Measured while rendering, which is before the older messages are in the page.
  const drawnFirst = useRef(firstMessage);
  const anchor = drawnFirst.current === firstMessage ? undefined : scroller.current?.querySelector(".block > *");
  const anchorTop = anchor?.getBoundingClientRect().top ?? 0;
  useLayoutEffect(() => {
    drawnFirst.current = firstMessage;
    if (!scroller.current || anchor === undefined) return;
    if (following.current || !anchor?.isConnected) return toEnd();
    scroller.current.scrollTop += anchor.getBoundingClientRect().top - anchorTop;
  });

  const onScroll = () => {
    if (!scroller.current) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    // Only a move upwards lets go: the end also recedes when the content grows.
    if (scrollHeight - scrollTop - clientHeight < END_SLACK_PX) following.current = true;
    else if (scrollTop < lastTop.current) following.current = false;
    lastTop.current = scrollTop;
    setAtEnd(following.current);
    if (scrollTop < LOAD_AHEAD_PX && !following.current) loadOlder();
  };

  const show = (element: Element) => {
    following.current = false;
    setAtEnd(false);
    element.scrollIntoView({ block: element.clientHeight > innerHeight / 2 ? "start" : "center" });
  };

  return { scroller, onScroll, atEnd, toEnd, show };
}
