import { useEffect, useRef, useState } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import type { Held } from "../../protocol";
import { Paths } from "../compare/Paths";
import { Callout } from "../parts/Callout";
import { Switch } from "../parts/Switch";
import { Diff } from "../text/Diff";

interface Asked {
  held: Held;
  answer(allowed: boolean): void;
}

/** Asks, one at a time, before anything that was carried may run. Once the sheet has closed, the answer is no. */
export function useHeld() {
  const [waiting, setWaiting] = useState<Asked[]>([]);
  const open = useRef<Set<Asked> | undefined>(new Set());
  useEffect(
    () => () => {
      for (const { answer } of open.current ?? []) answer(false);
      open.current = undefined;
    },
    [],
  );
  const confirm = (held: Held) =>
    new Promise<boolean>((resolve) => {
      if (!open.current) return resolve(false);
      const answer = (allowed: boolean) => {
        open.current?.delete(asked);
        setWaiting([...(open.current ?? [])]);
        resolve(allowed);
      };
      const asked = { held, answer };
      setWaiting([...open.current.add(asked)]);
    });
  const [first] = waiting;
  return { confirm, question: first && <Question key={first.held.confirmation} {...first} /> };
}

function Question({ held: { node, files, file_count, diff, shortened, setup }, answer }: Asked) {
  const element = useRef<HTMLElement>(null);
  const [read, setRead] = useState(false);
  const lines = diff.split("\n").filter((line) => !/^(diff --git|index|\w+ file mode 100644)/.test(line));
  useEffect(() => element.current?.focus(), []);
  return (
    <section ref={element} class="held" tabIndex={-1} aria-label={`Confirm for ${node}`}>
      {files.length > 0 && (
        <>
          <Callout tone="warning">
            These could run commands on {node} without asking, or lead out of the project: <Paths paths={files} />
          </Callout>
          <Diff diff={lines.join("\n").trimEnd()} />
          {shortened && <p class="exact">That is not all. Read the {file_count} files in the source's folder.</p>}
        </>
      )}
      {setup && (
        <Callout tone="warning">
          {node} would run its set-up command on the carried files: <code>{revealed(setup)}</code>
        </Callout>
      )}
      <div class="panel">
        <Switch label="I have read this, and allow it" on={read} onToggle={setRead} />
      </div>
      <div class="buttons">
        <button type="button" class="button" onClick={() => answer(false)}>
          Cancel
        </button>
        <button type="button" class="button primary" disabled={!read} onClick={() => answer(true)}>
          Allow on {node}
        </button>
      </div>
    </section>
  );
}
