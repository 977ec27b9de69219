// One file. Nothing in it is run or fetched: text becomes text nodes, and only plain kinds of picture become images.
import { base64 } from "@scure/base";
import { useEffect, useMemo, useState } from "preact/hooks";
import { bytes, pictureType, textOf } from "../../logic/contents";
import type { FilePiece } from "../../protocol";
import type { Computer } from "../../state/computer";
import { Callout } from "../parts/Callout";
import { CopyButton } from "../parts/CopyButton";
import { Failure } from "../parts/Failure";
import { useAction } from "../parts/useAction";
import { Markdown } from "../text/Markdown";
import { Lines } from "./Lines";

const MAX_PICTURE_BYTES = 25_000_000;
const MAX_TEXT_BYTES = 4_000_000;

interface Props {
  computer: Computer;
  source: string;
  first: FilePiece;
  line?: number;
}

export function FileView({ computer, source, first, line }: Props) {
  const { path, size } = first;
  const [{ pieces, last }, setRead] = useState(() => ({ pieces: [base64.decode(first.data)], last: first }));
  const [asSource, setAsSource] = useState(Boolean(line));
  const { busy, error, run } = useAction();
  const offset = last.next_offset;
  const type = pictureType(pieces[0] ?? new Uint8Array());
  const text = useMemo(() => (type ? undefined : textOf(pieces, offset === null)), [pieces]);
  const hasMore = offset !== null && (type ? size <= MAX_PICTURE_BYTES : text !== undefined && offset < MAX_TEXT_BYTES);
  const readMore = () =>
    run(async () => {
      const piece = await computer.link.call("file.read", { source, path, offset: offset ?? 0 });
      setRead({ pieces: [...pieces, base64.decode(piece.data)], last: piece });
    });
  const needsMore = hasMore && Boolean(type || (line && text !== undefined && text.split("\n").length <= line));
  useEffect(() => {
    if (needsMore && !busy && !error) readMore();
  }, [needsMore, offset, busy]);
  const isMarkdown = /\.(md|markdown|mdx)$/i.test(path) && Boolean(text);
  return (
    <>
      <div class="file-facts">
        <span>
          {offset === null || !(hasMore || text) ? bytes(last.size) : `${bytes(offset)} of ${bytes(last.size)}`}
        </span>
        {isMarkdown && (
          <button type="button" class="button quiet" onClick={() => setAsSource(!asSource)}>
            {asSource ? "Show it formatted" : "Show the source"}
          </button>
        )}
        {text && offset === null && <CopyButton text={text} label="Copy" />}
      </div>
      <section class="file-scroller" aria-label="Contents" tabIndex={0}>
        {last.modified_at !== first.modified_at && (
          <Callout tone="warning">It changed while it was read. Open it again to see it as it is now.</Callout>
        )}
        {type && offset === null && <Picture pieces={pieces} type={type} path={path} />}
        {type && size > MAX_PICTURE_BYTES && <p class="hint">This picture is too large to show here.</p>}
        {!type && text === undefined && <p class="hint">This is neither text nor a picture, so it is not shown.</p>}
        {text === "" && <p class="hint">This file is empty.</p>}
        {text &&
          (isMarkdown && !asSource ? (
            <Markdown text={text} isDocument />
          ) : (
            <Lines text={text} path={path} marked={line} />
          ))}
        <Failure error={error} onRetry={readMore} />
        {hasMore && !error && (
          <button type="button" class="button quiet wide" aria-busy={busy} onClick={readMore}>
            {busy || needsMore ? (
              <>
                <span class="spinner" /> Loading…
              </>
            ) : (
              "Show more"
            )}
          </button>
        )}
        {text && offset !== null && !hasMore && (
          <p class="hint">
            The rest is too long for here. <code>relay-node files</code> prints it all.
          </p>
        )}
      </section>
    </>
  );
}

function Picture({ pieces, type, path }: { pieces: Uint8Array[]; type: string; path: string }) {
  const address = useMemo(() => URL.createObjectURL(new Blob(pieces as BlobPart[], { type })), [pieces]);
  const [isBroken, setBroken] = useState(false);
  useEffect(() => () => URL.revokeObjectURL(address), [address]);
  if (isBroken) return <p class="hint">This browser cannot show this picture. It may be damaged.</p>;
  return <img src={address} alt={path} onError={() => setBroken(true)} />;
}
