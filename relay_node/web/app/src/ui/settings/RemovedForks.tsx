import { useEffect, useState } from "preact/hooks";
import { conversationHash } from "../../logic/routes";
import { moment } from "../../logic/words";
import type { RemovedFork } from "../../protocol";
import type { Computer } from "../../state/computer";
import { go } from "../../state/navigation";
import { toastFailure } from "../../state/toasts";

export function RemovedForks({ computer }: { computer: Computer }) {
  const [forks, setForks] = useState<RemovedFork[]>([]);
  const able = computer.commandable.value;
  const agents = computer.agents.value.length;
  useEffect(() => {
    if (able) computer.link.call("worktree.removed", {}).then(setForks, () => {}); // Loaded again on reconnecting.
  }, [computer, able, agents]);
  const recover = async ({ id }: RemovedFork) => {
    const agent = await computer.link.call("worktree.recover", { agent: id });
    computer.remember(agent);
    go(conversationHash(computer.key, agent.id));
  };
  if (!able || forks.length === 0) return null;
  return (
    <ul class="card" aria-label="Removed forks">
      {forks.toReversed().map((fork) => (
        <li class="line" key={fork.id}>
          <span>
            {fork.name}
            <small>
              Removed{fork.unmerged && " with unmerged work"} · kept until {moment(fork.expires_at)}
            </small>
          </span>
          <button
            type="button"
            class="button quiet"
            aria-label={`Recover ${fork.name}`}
            onClick={() => toastFailure(recover(fork))}
          >
            Recover
          </button>
        </li>
      ))}
    </ul>
  );
}
