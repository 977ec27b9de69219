import { missingFolderIn, promptsIn } from "../../logic/refusals";
import { count } from "../../logic/words";
import { hasCode, reasonOf } from "../../protocol/errors";
import type { Computer } from "../../state/computer";
import { closeSheet, sheet } from "../../state/navigation";
import { usePreview } from "../../state/previews";
import { newRequestId } from "../../state/storage";
import { toast, toastFailure } from "../../state/toasts";
import { Callout } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";
import { Waiting } from "../parts/Waiting";
import { AtPrompt } from "./AtPrompt";
import { Files } from "./Files";
import { FolderFailure } from "./MovedFolder";
import { Paths } from "./Paths";

interface Props {
  computer: Computer;
  /** Of a fork on the roster, or of one that can be recovered. */
  id: string;
  name: string;
  onChanged(): void;
  onUndone?(): void;
}

export function UndoSheet({ computer, id, name, onChanged, onUndone }: Props) {
  const { preview, error, movedOn, askAgain, confirm } = usePreview(computer, "worktree.undo", id);
  const undoing = useAction();
  const prompts = promptsIn(undoing.error);
  const anyway = prompts.length > 0;
  const undo = () =>
    undoing.run(async () => {
      const own = sheet.peek();
      const params = {
        agent: id,
        mark: preview?.mark ?? undefined,
        despite_prompts: anyway || undefined,
        request_id: newRequestId(),
      };
      const request = computer.link.repeat("worktree.undo", params).finally(onChanged);
      await request.then(onUndone, () => {});
      if (sheet.peek() !== own) return toastFailure(request);
      if (!(await confirm(request))) return;
      closeSheet();
      toast(`The merge of ${name} is undone.`);
    });
  const found = () => {
    onChanged();
    askAgain();
    undoing.clear();
  };
  // An older node refuses to preview, and can still undo.
  const blind = hasCode(error, "invalid_input") && !reasonOf(error);
  const obstacle = missingFolderIn(undoing.error) ? undoing.error : !blind && error;
  return (
    <Sheet title={`Undo the merge of ${name}?`}>
      {obstacle && computer.online.value ? (
        <FolderFailure computer={computer} agent={id} error={obstacle} onFound={found} />
      ) : !preview && !blind ? (
        <Waiting computer={computer}>Looking at what would change…</Waiting>
      ) : preview?.conflicts?.length ? (
        <CannotUndo conflicts={preview.conflicts} />
      ) : (
        <>
          <p>
            This takes its last merge back out of{" "}
            {preview ? (
              <>
                {count(preview.file_count, "file")} in <code>{computer.shortPath(preview.into)}</code>
              </>
            ) : (
              "the source's folder"
            )}
            , and keeps what has been done there since.
          </p>
          {preview && <Files computer={computer} agent={id} of="undo" changes={preview} />}
          <div class="confirm">
            {movedOn && (
              <Callout tone="error">Nothing was undone: the files have changed. This is how it is now.</Callout>
            )}
            {anyway ? <AtPrompt terminals={prompts} /> : <Failure error={undoing.error} />}
            <button type="button" class="button danger wide" aria-busy={undoing.busy} onClick={undo}>
              {undoing.busy && <span class="spinner" />}
              {anyway ? "Undo anyway" : "Undo"}
            </button>
          </div>
        </>
      )}
    </Sheet>
  );
}

export function CannotUndo({ conflicts }: { conflicts: string[] }) {
  return (
    <Callout tone="warning">
      It cannot be undone, since the same lines have changed again in <Paths paths={conflicts} />
    </Callout>
  );
}
