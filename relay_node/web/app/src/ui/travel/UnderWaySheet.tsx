// Going on with the forks that were on their way to another computer when the page was closed or reloaded.
import { useEffect, useState } from "preact/hooks";
import { computerWith } from "../../state/computers";
import { closeSheet, sheet } from "../../state/navigation";
import { announce, announceFailure, welcome } from "../../state/spawning";
import { isStale, keysUnder, load, save } from "../../state/storage";
import { deliver, type UnderWay } from "../../state/travel";
import { Sheet } from "../parts/Sheet";
import { useHeld } from "./Held";
import { useSending } from "./Sending";

export function UnderWaySheet() {
  const [keys, setKeys] = useState(() => keysUnder("carried:"));
  const [own] = useState(() => sheet.peek());
  useEffect(() => {
    if (keys.length === 0 && sheet.peek() === own) closeSheet();
  }, [keys]);
  return (
    <Sheet title="On the way to another computer">
      {keys.map((key) => (
        <Fork key={key} stored={key} onEnded={() => setKeys((all) => all.filter((each) => each !== key))} />
      ))}
    </Sheet>
  );
}

function Fork({ stored, onEnded }: { stored: string; onEnded(): void }) {
  const [said, setSaid] = useState("Going on where it stopped…");
  const { confirm, question } = useHeld();
  const { watch, sending } = useSending();
  async function goOn() {
    const fork = load<UnderWay>(stored);
    const [from, to] = fork ? [fork.from, fork.to].map((key) => computerWith(key)) : [];
    if (!fork || !from || !to || isStale(fork.askedAt)) return save(stored, undefined);
    await watch(
      ({ message }) => setSaid(message),
      (carrying) => deliver(from, to, fork, { confirm, ...carrying }),
    ).then(
      (made) => announce(welcome(to, made, fork.drafts)),
      (error: unknown) => announceFailure(to, error),
    );
  }
  useEffect(() => void goOn().finally(onEnded), []);
  return (
    question ?? (
      <div class="field">
        <p class="hint" role="status">
          {said}
        </p>
        {sending}
      </div>
    )
  );
}
