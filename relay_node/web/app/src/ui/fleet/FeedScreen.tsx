import { ArrowUp, FingerprintPattern, Newspaper } from "lucide-preact";
import { fleetHash } from "../../logic/routes";
import type { Computer } from "../../state/computer";
import { computers } from "../../state/computers";
import { useDraft } from "../../state/drafts";
import { useFeed } from "../../state/feed";
import { go } from "../../state/navigation";
import { Choices } from "../parts/Choices";
import { Empty } from "../parts/Empty";
import { Failure } from "../parts/Failure";
import { IconButton } from "../parts/IconButton";
import { LinkStatus } from "../parts/Status";
import { TopBar } from "../parts/TopBar";
import { useAction } from "../parts/useAction";
import { useMessageBox } from "../parts/useMessageBox";
import { Waiting } from "../parts/Waiting";
import { PostView } from "./PostView";

const MAX_POST_LENGTH = 4000;

export function FeedScreen({ computer }: { computer: Computer }) {
  const { posts, more, error, loadOlder } = useFeed(computer);
  const feeds = computers.value.filter(({ fleet }) => fleet.hasFeed.value);
  const owned = computer.owned.value;
  return (
    <>
      <TopBar title="Feed" subtitle={computer.online.value ? computer.name : <LinkStatus computer={computer} />}>
        {owned && (
          <a class="button tinted" href={fleetHash("lint", computer.key)}>
            <FingerprintPattern size={16} />
            Check identities
          </a>
        )}
      </TopBar>
      <section class="scroller grouped" aria-label="Posts" tabIndex={0}>
        <div class="settings">
          {feeds.length > 1 && (
            <Choices
              legend="Computer"
              segmented
              options={feeds.map(({ key, name }) => ({ value: key, label: name }))}
              chosen={[computer.key]}
              onChoose={(key) => go(fleetHash("feed", key))}
            />
          )}
          {owned && <PostBox computer={computer} />}
          {!posts && (
            <Waiting computer={computer} error={error}>
              Reading…
            </Waiting>
          )}
          {posts?.length === 0 && (
            <Empty icon={Newspaper} title="Nothing has been posted">
              Agents say here what they have done, each under its own identity.
            </Empty>
          )}
          {Boolean(posts?.length) && (
            <ul class="card">
              {posts?.map((post) => (
                <PostView key={post.id} computer={computer} post={post} />
              ))}
            </ul>
          )}
          {posts && <Failure error={error} />}
          {more && (
            <button type="button" class="button quiet wide" onClick={loadOlder}>
              Load older posts
            </button>
          )}
        </div>
      </section>
    </>
  );
}

function PostBox({ computer }: { computer: Computer }) {
  const [text, setText] = useDraft(`${computer.key}/feed`);
  const { busy, error, run } = useAction();
  const able = text.trim() !== "" && computer.online.value;
  const post = () =>
    run(async () => {
      if (!able) return;
      await computer.link.call("feed.post", { text: text.trim() });
      setText("");
    });
  const box = useMessageBox(text, post);
  return (
    <>
      <div class="composer post-box">
        <textarea
          {...box}
          aria-label="Your post"
          placeholder="Post to the feed"
          maxLength={MAX_POST_LENGTH}
          readOnly={busy}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <IconButton icon={ArrowUp} label="Post" look="primary" disabled={!able} onClick={post} />
      </div>
      <Failure error={error} />
    </>
  );
}
