import { useState } from "preact/hooks";
import { conversationHash } from "../../logic/routes";
import { count } from "../../logic/words";
import type { Reverted, RevertParams } from "../../protocol";
import { useAnswer } from "../../state/answers";
import { composerKey, offerDraft } from "../../state/drafts";
import { closeSheet, go, openSheet } from "../../state/navigation";
import { Files } from "../compare/Files";
import { Paths } from "../compare/Paths";
import { CannotUndo } from "../compare/UndoSheet";
import { Callout } from "../parts/Callout";
import { Sheet } from "../parts/Sheet";
import { Switch } from "../parts/Switch";
import { Waiting } from "../parts/Waiting";
import { Confirm, Warnings, type Whose } from "./parts";
import { previewDiff, useConfirming } from "./useConfirming";

interface Props extends Whose {
  /** Without it, all turns. */
  turn?: string;
  /** Without them, all files. */
  paths?: string[];
  rewind?: boolean;
  onChanged?(): void;
}

export function RevertSheet({ computer, agent, turn, onChanged, ...given }: Props) {
  const [paths, setPaths] = useState(given.paths);
  const [rewind, setRewind] = useState(Boolean(given.rewind));
  const params: RevertParams = { agent, turn, from_start: !turn, paths };
  const state = useConfirming(computer, "agent.revert", params);
  const { preview, error, done } = state;
  const earlier = useAnswer(computer, "agent.unrevert", { agent, preview: true }).result;
  const undo = () => openSheet(<UnrevertSheet computer={computer} agent={agent} onChanged={onChanged} />);
  const canRewind = !given.paths && computer.agents.value.some(({ id }) => id === agent);
  const read = (path: string) => previewDiff(computer, "agent.revert", params, path);
  const revert = () =>
    state.confirm({ rewind }, "The files are reverted.", (result) => {
      if (result.draft) offerDraft(composerKey(computer.key, agent), result.draft);
      onChanged?.();
    });
  if (done)
    return (
      <Sheet title="Reverted">
        <p>
          {count(done.file_count, "file")} went back to before turn {done.turn}
          {done.rewound && ", and so did the conversation"}.
        </p>
        <div class="buttons">
          {done.file_count > 0 && (
            <button type="button" class="button" onClick={undo}>
              Undo…
            </button>
          )}
          <button
            type="button"
            class="button primary"
            onClick={() => (done.rewound ? go(conversationHash(computer.key, agent)) : closeSheet())}
          >
            Done
          </button>
        </div>
      </Sheet>
    );
  const conflicts = preview?.conflicts ?? [];
  return (
    <Sheet title={given.paths?.length === 1 ? "Revert this file?" : "Revert the files?"}>
      {!preview || error ? (
        <Waiting computer={computer} error={error}>
          Looking at what would change…
        </Waiting>
      ) : (
        <>
          <p>{whatReverts(preview, computer.shortPath(preview.folder), !turn)}</p>
          <Files computer={computer} agent={agent} changes={preview} read={read} />
          <Warnings notices={preview.warnings} />
          {conflicts.length > 0 && (
            <Callout tone="warning">
              These cannot go back, since the same lines have changed again: <Paths paths={conflicts} />
            </Callout>
          )}
          {conflicts.length > 0 && preview.file_count > 0 && preview.file_count === preview.files.length && (
            <button type="button" class="button wide" onClick={() => setPaths(preview.files.map(({ path }) => path))}>
              Leave them out
            </button>
          )}
          {canRewind && conflicts.length === 0 && (
            <div class="panel">
              <Switch
                label="Rewind the conversation too"
                hint="What it leaves is kept"
                on={rewind}
                onToggle={setRewind}
              />
            </div>
          )}
        </>
      )}
      {earlier && (
        <button type="button" class="button quiet" onClick={undo}>
          Undo the last revert…
        </button>
      )}
      {preview && !error && conflicts.length === 0 && (preview.file_count > 0 || rewind) && (
        <Confirm {...state} look="danger" label={rewind ? "Revert and rewind" : "Revert"} onClick={revert} />
      )}
    </Sheet>
  );
}

function whatReverts({ file_count, conflicts, turn }: Reverted, folder: string, isOfAll: boolean): string {
  const when = isOfAll ? "in all its turns" : `from turn ${turn} on`;
  if (file_count === 0 && !conflicts?.length) return `Nothing that the agent changed ${when} is left in ${folder}.`;
  return `This takes what the agent did ${when} out of ${folder}. Your own edits stay, and it can be undone.`;
}

function UnrevertSheet({ computer, agent, onChanged }: Props) {
  const state = useConfirming(computer, "agent.unrevert", { agent });
  const { preview, error, done } = state;
  const read = (path: string) => previewDiff(computer, "agent.unrevert", { agent }, path);
  return (
    <Sheet title={done ? "The revert is undone" : "Undo the last revert?"}>
      {done ? (
        <button type="button" class="button primary wide" onClick={closeSheet}>
          Done
        </button>
      ) : !preview || error ? (
        <Waiting computer={computer} error={error}>
          Looking at what would change…
        </Waiting>
      ) : preview.conflicts?.length ? (
        <CannotUndo conflicts={preview.conflicts} />
      ) : (
        <>
          <p>This brings the agent's changes back to {count(preview.file_count, "file")}, and keeps later edits.</p>
          <Files computer={computer} agent={agent} changes={preview} read={read} />
          <Confirm {...state} label="Undo" onClick={() => state.confirm({}, "The revert is undone.", onChanged)} />
        </>
      )}
    </Sheet>
  );
}
