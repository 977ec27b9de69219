import { useEffect, useState } from "preact/hooks";
import { missingFolderIn } from "../../logic/refusals";
import { conversationHash } from "../../logic/routes";
import { moment } from "../../logic/words";
import type { RemovedFork } from "../../protocol";
import type { Computer } from "../../state/computer";
import { go, openSheet } from "../../state/navigation";
import { toastFailure } from "../../state/toasts";
import { MovedFolder } from "../compare/MovedFolder";
import { UndoSheet } from "../compare/UndoSheet";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";

export function RemovedForks({ computer }: { computer: Computer }) {
  const [forks, setForks] = useState<RemovedFork[]>([]);
  const able = computer.commandable.value;
  const agents = computer.agents.value.length;
  const load = () => computer.link.call("worktree.removed", {}).then(setForks, () => {}); // Again on reconnecting.
  useEffect(() => {
    if (able) load();
  }, [computer, able, agents]);
  if (!able || forks.length === 0) return null;
  return (
    <ul class="card" aria-label="Removed forks">
      {forks.toReversed().map((fork) => (
        <Removed key={fork.id} computer={computer} fork={fork} onChanged={load} />
      ))}
    </ul>
  );
}

function Removed({ computer, fork, onChanged }: { computer: Computer; fork: RemovedFork; onChanged(): void }) {
  const { id, name } = fork;
  const { busy, run } = useAction();
  const undo = <UndoSheet computer={computer} id={id} name={name} onChanged={onChanged} />;
  return (
    <li class="line with-action">
      <span>
        {name}
        <small>
          Removed{fork.unmerged && " with unmerged work"} · kept until {moment(fork.expires_at)}
        </small>
        {fork.merged && (
          <button
            type="button"
            class="button quiet"
            aria-label={`Undo the merge of ${name}`}
            onClick={() => openSheet(undo)}
          >
            Undo the merge
          </button>
        )}
      </span>
      <button
        type="button"
        class="button quiet"
        aria-label={`Recover ${name}`}
        aria-busy={busy}
        onClick={() =>
          run(() => {
            const recovering = recover(computer, fork);
            toastFailure(recovering);
            return recovering;
          })
        }
      >
        Recover
      </button>
    </li>
  );
}

async function recover(computer: Computer, fork: RemovedFork): Promise<void> {
  try {
    const agent = await computer.link.call("worktree.recover", { agent: fork.id });
    computer.remember(agent);
    go(conversationHash(computer.key, agent.id));
  } catch (error) {
    const missing = missingFolderIn(error);
    if (!missing) throw error;
    openSheet(
      <Sheet key={missing.folder} title={`Recover ${fork.name}`}>
        <MovedFolder computer={computer} agent={fork.id} missing={missing} onFound={() => recover(computer, fork)} />
      </Sheet>,
    );
  }
}
