import { ArrowUp, Paperclip, X } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { isBusy, type Subject } from "../../logic/subjects";
import { allows, formerIds } from "../../logic/terminals";
import { changeDraftFiles, composerKey, useDraftFiles, useDraftImages, useGatheredDraft } from "../../state/drafts";
import { openSheet } from "../../state/navigation";
import { send } from "../../state/outbox";
import type { Thread } from "../../state/thread";
import { useWaking } from "../../state/waking";
import * as later from "../later";
import { Failure } from "../parts/Failure";
import { IconButton } from "../parts/IconButton";
import { below } from "../parts/placing";
import { useAction } from "../parts/useAction";
import { useMessageBox } from "../parts/useMessageBox";
import { MAX_IMAGES, readImage } from "./images";
import { SlashCommands } from "./SlashCommands";
import { StopButton } from "./StopButton";

export function Composer({ thread, subject }: { thread: Thread; subject: Subject }) {
  const { computer } = thread;
  const draftKey = composerKey(computer.key, subject.id);
  const formerKeys = formerIds(subject, computer.terminals.seen.value).map((id) => composerKey(computer.key, id));
  const [text, setText] = useGatheredDraft(draftKey, formerKeys);
  const [images, setImages] = useDraftImages(draftKey, formerKeys);
  const files = useDraftFiles(draftKey, formerKeys);
  const isOwnAgent = subject.agent && !subject.live;
  const takesImages = allows(subject, "images") && !computer.lacks(subject.cli, "images");
  const { error, run } = useAction();
  const wake = useWaking(computer, subject);
  const picker = useRef<HTMLInputElement>(null);
  const [isCopying, setCopying] = useState(false);
  const wantsFiles = useRef(false);
  const empty = !text.trim() && images.length + files.length === 0;
  const busy = isBusy(subject);

  const submit = (): Promise<void> =>
    run(async () => {
      if (empty) return;
      const after = isOwnAgent || !thread.loaded.value ? undefined : (thread.messages.value.at(-1)?.id ?? "");
      await send(computer, subject.id, text.trim(), images, after, files.length > 0 ? files : undefined);
      changeDraftFiles(draftKey, () => []);
      setText(box.current?.value.startsWith(text) ? box.current.value.slice(text.length) : ""); // Less what was typed meanwhile.
      if (images.length > 0) await setImages([]);
    });

  /** A picture goes into the message, if the harness and the browser can take it. All else goes as a file. */
  const attach = (chosen: File[], asFiles = false) =>
    run(async () => {
      const isPicture = ({ type }: File) => takesImages && !asFiles && type.startsWith("image/");
      if (images.length + chosen.filter(isPicture).length > MAX_IMAGES)
        throw new Error(`A message holds at most ${MAX_IMAGES} images.`);
      const read = await Promise.all(
        chosen.map((file) => isPicture(file) && readImage(file).catch(() => false as const)),
      );
      const others = chosen.filter((_, index) => !read[index]);
      if (others.length > 0) {
        setCopying(true);
        await import("../seldom")
          .then(({ attachFiles }) => attachFiles(computer, draftKey, others))
          .finally(() => setCopying(false));
      }
      if (others.length < chosen.length) await setImages([...images, ...read.filter((image) => image !== false)]);
    });

  const pick = (asFiles: boolean) => {
    wantsFiles.current = asFiles;
    picker.current?.setAttribute("accept", asFiles ? "" : "image/*");
    picker.current?.click();
  };

  const messageBox = useMessageBox(text, submit);
  const box = messageBox.ref;

  const onPasteOrDrop = (event: Event, data: DataTransfer | null) => {
    if (!data?.files.length) return;
    if (event.type === "drop") event.preventDefault();
    attach([...data.files]);
  };

  const complete = (command: string) => {
    setText(command);
    box.current?.focus();
  };

  return (
    <>
      {isOwnAgent && <SlashCommands computer={computer} agent={subject.id} text={text} onChoose={complete} />}
      <Failure error={error} />
      {images.length > 0 && (
        <ul class="thumbnails">
          {images.map((image, index) => (
            <li key={image}>
              <img src={`data:${image.media_type};base64,${image.data}`} alt={`Attachment ${index + 1}`} />
              <IconButton
                icon={X}
                label={`Remove attachment ${index + 1}`}
                look="strong"
                onClick={() => run(() => setImages(images.toSpliced(index, 1)))}
              />
            </li>
          ))}
        </ul>
      )}
      {files.length > 0 && <later.AttachedFiles computer={computer} files={files} draftKey={draftKey} />}
      {isCopying && (
        <p class="hint" role="status">
          <span class="spinner" /> Attaching…
        </p>
      )}
      <div class="composer">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => {
            attach([...(currentTarget.files ?? [])], wantsFiles.current);
            currentTarget.value = "";
          }}
        />
        <IconButton
          icon={Paperclip}
          label={takesImages ? "Attach" : "Attach a file"}
          disabled={isCopying}
          onClick={(event) =>
            takesImages ? openSheet(<later.AttachMenu at={below(event)} onChoose={pick} />) : pick(true)
          }
        />
        <textarea
          {...messageBox}
          aria-label="Message"
          placeholder={busy ? "Steer it" : "Message"}
          onInput={(event) => {
            setText(event.currentTarget.value);
            wake();
          }}
          onPaste={(event) => onPasteOrDrop(event, event.clipboardData)}
          onDrop={(event) => onPasteOrDrop(event, event.dataTransfer)}
        />
        <StopButton computer={computer} subject={subject} />
        <IconButton icon={ArrowUp} label="Send" look="primary" disabled={empty || isCopying} onClick={submit} />
      </div>
    </>
  );
}
