// Attached files before they have been sent: in a draft, or in a message on its way.
import { FileText, Image, Paperclip, X } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { bytes } from "../../logic/contents";
import { revealed } from "../../logic/untrusted";
import type { Attachment } from "../../protocol";
import { checkSizes, keep, MAX_FILES, type Transfer, tidy, transfers, uploadAll } from "../../state/attachments";
import type { Computer } from "../../state/computer";
import { changeDraftFiles, draftFiles } from "../../state/drafts";
import { outbox, storedOutgoing } from "../../state/outbox";
import { does } from "../menus/items";
import { Failure } from "../parts/Failure";
import { IconButton } from "../parts/IconButton";
import { MenuSheet } from "../parts/MenuSheet";
import type { Point } from "../parts/placing";
import { useAction } from "../parts/useAction";
import "./attachments.css";

function tidyUp(): void {
  tidy(storedOutgoing).catch(() => {}); // The next time will do.
}

outbox.subscribe(tidyUp);

export async function attachFiles(computer: Computer, draftKey: string, files: File[]): Promise<void> {
  checkSizes(files);
  if (draftFiles(draftKey).length + files.length > MAX_FILES)
    throw new Error(`A message holds at most ${MAX_FILES} files.`);
  for (const file of files) {
    const kept = await keep(computer, file);
    changeDraftFiles(draftKey, (present) => [...present, kept]);
  }
}

interface Props {
  computer: Computer;
  files: Attachment[];
  /** With it, they are a draft's: they are uploaded ahead of their message, and can be removed. */
  draftKey?: string;
}

export function AttachedFiles({ computer, files, draftKey }: Props) {
  const start = () => void uploadAll(computer, files).catch(() => {}); // Its transfer shows that.
  useEffect(() => {
    if (draftKey) start();
  }, [computer, draftKey, files.map(({ upload }) => upload).join()]);
  useEffect(() => tidyUp, [files.length]);
  const failed = draftKey && files.map(({ upload }) => transfers.value[upload]?.error).find(Boolean);
  return (
    <>
      <ul class="attachments" aria-label="Attached files">
        {files.map(({ upload, name }) => (
          <li key={upload}>
            <FileText size={18} />
            <span>
              <bdi>{revealed(name)}</bdi>
              <Progress name={name} transfer={transfers.value[upload]} online={computer.online.value} />
            </span>
            {draftKey && (
              <IconButton
                icon={X}
                label={`Remove ${name}`}
                onClick={() =>
                  changeDraftFiles(draftKey, (present) => present.filter((each) => each.upload !== upload))
                }
              />
            )}
          </li>
        ))}
      </ul>
      <Failure error={failed} onRetry={start} />
    </>
  );
}

function Progress({ name, transfer = {}, online }: { name: string; transfer?: Transfer; online: boolean }) {
  const { size, received = 0, done, error } = transfer;
  if (error) return <small>Not uploaded</small>;
  if (size === undefined) return <small>Waiting</small>;
  if (done) return <small>{bytes(size)}</small>;
  return (
    <small>
      <progress max={size} value={received} aria-label={`Uploading ${name}`} />
      {bytes(received)} of {bytes(size)}
      {!online && ", paused"}
    </small>
  );
}

export function AttachMenu({ at, onChoose }: { at: Point; onChoose(asFiles: boolean): void }) {
  const items = [
    { ...does(Image, "Picture", () => onChoose(false)), hint: "For the model to look at" },
    { ...does(FileText, "File", () => onChoose(true)), hint: "Any kind, unchanged, up to 50 MB" },
  ];
  return <MenuSheet title="Attach" items={items} at={at} />;
}

/** Under the task of an agent that is yet to start. */
export function TaskFiles({ computer, files, draftKey }: Required<Props>) {
  const picker = useRef<HTMLInputElement>(null);
  const { busy, error, run } = useAction();
  // A large file takes seconds to copy, and the task must not go without it.
  useLayoutEffect(() => {
    const form = busy ? picker.current?.form : undefined;
    const hold = (event: Event) => {
      event.preventDefault();
      event.stopImmediatePropagation();
    };
    form?.addEventListener("submit", hold, true);
    return () => form?.removeEventListener("submit", hold, true);
  }, [busy]);
  return (
    <div class="task-files">
      {files.length > 0 && <AttachedFiles computer={computer} files={files} draftKey={draftKey} />}
      <Failure error={error} />
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          const chosen = [...(currentTarget.files ?? [])];
          run(() => attachFiles(computer, draftKey, chosen));
          currentTarget.value = "";
        }}
      />
      <button type="button" class="button quiet" aria-busy={busy} onClick={() => picker.current?.click()}>
        {busy ? <span class="spinner" /> : <Paperclip size={16} />}
        {busy ? "Attaching…" : "Attach a file"}
      </button>
    </div>
  );
}
