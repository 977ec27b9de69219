// The posts of a computer's feed that are on screen, newest first.
import { useEffect, useState } from "preact/hooks";
import type { Post } from "../protocol";
import type { Computer } from "./computer";

const PAGE_LENGTH = 50;

interface Loaded {
  posts?: Post[];
  more?: boolean;
  error?: unknown;
}

function merged(posts: Post[] | undefined, added: Post[]): Post[] {
  const byId = new Map([...(posts ?? []), ...added].map((post) => [post.id, post]));
  return [...byId.values()].sort((first, second) => second.id - first.id);
}

export function useFeed(computer: Computer) {
  const [loaded, setLoaded] = useState<Loaded>({});
  const online = computer.online.value;

  const load = (before?: number) =>
    computer.link.call("feed.list", { limit: PAGE_LENGTH, before }).then(
      (page) =>
        setLoaded(({ posts }) => {
          // The newest page replaces what is older, or posts that were missed while offline would leave a gap.
          const kept = before ? posts : posts?.filter(({ id }) => id > (page.at(-1)?.id ?? 0));
          return { posts: merged(kept, page), more: page.length === PAGE_LENGTH };
        }),
      (error: unknown) => setLoaded((present) => ({ ...present, error })),
    );

  useEffect(() => {
    if (!online) return undefined;
    load();
    return computer.listen(({ event }) => {
      if (event.type === "events.lost") load();
      if (event.type === "feed.posted")
        setLoaded((present) => ({ ...present, posts: merged(present.posts, [event.post]) }));
    });
  }, [computer, online]);

  const newest = loaded.posts?.[0]?.id;
  useEffect(() => {
    if (newest) computer.fleet.readPost.value = newest;
  }, [computer, newest]);

  return { ...loaded, loadOlder: () => load(loaded.posts?.at(-1)?.id) };
}
