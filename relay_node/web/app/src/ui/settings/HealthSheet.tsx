// What `doctor`, `logs` and `backup` offer at the computer.

import { useState } from "preact/hooks";
import { failureSentence } from "../../logic/problems";
import { count } from "../../logic/words";
import type { Backup, Check } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { openSheet } from "../../state/navigation";
import { Callout, Sentence } from "../parts/Callout";
import { Sheet } from "../parts/Sheet";
import { useAction } from "../parts/useAction";
import { Waiting } from "../parts/Waiting";
import { CodeBlock } from "../text/CodeBlock";

const VERDICTS = { ok: ["tag good", "OK"], warning: ["tag", "Note"], problem: ["tag bad", "Problem"] } as const;
const LOG_LINES = 100;

export function HealthSheet({ computer }: { computer: Computer }) {
  const { result: checks, error: checkError } = useAnswer(computer, "node.doctor", {});
  const [backup, setBackup] = useState<Backup>();
  const { busy, error, run } = useAction();
  return (
    <Sheet title={`Health of ${computer.name}`}>
      {checks ? (
        <ul class="panel">
          {checks.map((check) => (
            <Finding key={check.name} computer={computer} check={check} />
          ))}
        </ul>
      ) : (
        <Waiting computer={computer} error={checkError}>
          Checking…
        </Waiting>
      )}
      <div class="confirm">
        {Boolean(error) && (
          <Callout tone="error">
            <p>
              <Sentence text={computer.shortPath(failureSentence(error))} />
            </p>
          </Callout>
        )}
        {backup && !busy && !error && (
          <Callout tone="info">
            Saved {count(backup.agents, "agent")} and {count(backup.devices, "device")} to{" "}
            <code>{computer.shortPath(backup.path)}</code> on {computer.name}.
          </Callout>
        )}
        <div class="buttons">
          <button type="button" class="button" onClick={() => openSheet(<LogSheet computer={computer} />)}>
            Show the log
          </button>
          <button
            type="button"
            class="button"
            aria-busy={busy}
            onClick={() => run(() => computer.link.call("node.backup", {}).then(setBackup))}
          >
            Back up now
          </button>
        </div>
      </div>
    </Sheet>
  );
}

function Finding({ computer, check: { name, status, detail, advice } }: { computer: Computer; check: Check }) {
  const [style, label] = VERDICTS[status];
  return (
    <li class="line">
      <span>
        {name}
        <small>
          <Sentence text={computer.shortPath(detail)} /> {status !== "ok" && advice && <Sentence text={advice} />}
        </small>
      </span>
      <span class={style}>{label}</span>
    </li>
  );
}

function LogSheet({ computer }: { computer: Computer }) {
  const { result, error } = useAnswer(computer, "node.logs", { limit: LOG_LINES });
  return (
    <Sheet title={`Log of ${computer.name}`}>
      {result ? (
        <CodeBlock language="newest first" text={result.lines.toReversed().join("\n")} wraps />
      ) : (
        <Waiting computer={computer} error={error}>
          Reading…
        </Waiting>
      )}
    </Sheet>
  );
}
