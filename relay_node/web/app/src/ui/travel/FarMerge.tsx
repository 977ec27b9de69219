// Merging a fork whose source is on another computer: its work is carried there, and the usual sheets do the rest.
import { useEffect, useState } from "preact/hooks";
import { called } from "../../logic/subjects";
import type { Homeland } from "../../protocol";
import { reasonOf } from "../../protocol/errors";
import { computerWith } from "../../state/computers";
import type { Member } from "../../state/members";
import { toastFailure } from "../../state/toasts";
import { askToResolve, bringHome, noteMerge } from "../../state/travel";
import { MergeSheet, Unfinished } from "../compare/MergeSheet";
import { UndoSheet } from "../compare/UndoSheet";
import { Callout } from "../parts/Callout";
import { Sheet } from "../parts/Sheet";
import { Waiting } from "../parts/Waiting";

interface Props extends Member {
  from: Homeland;
  onChanged(): void;
}

export function FarMergeSheet({ from, onChanged, ...fork }: Props) {
  const home = computerWith(from.address);
  const [{ state, error }, setOutcome] = useState<{ state?: string | null; error?: unknown }>({});
  const [message, setMessage] = useState("Packing its work…");
  const doing = fork.computer.subject(fork.agent.id)?.state;
  const wanted = home?.owned.value && !state;
  useEffect(() => {
    if (!wanted) return undefined;
    const stopping = new AbortController();
    const { signal } = stopping;
    bringHome(fork, home, { signal, onProgress: (progress) => setMessage(progress.message) }).then(
      (state) => signal.aborted || setOutcome({ state }),
      (error: unknown) => signal.aborted || setOutcome({ error }),
    );
    return () => stopping.abort();
  }, [wanted, doing]);

  const title = `Merge ${called(fork.agent)}`;
  if (!home?.owned.value) return <NotOwned title={title} from={from} />;
  if (state) {
    const far = {
      fork,
      merged: () => toastFailure(noteMerge(fork, state).then(onChanged)),
      resolve: () => askToResolve(fork, home, from),
    };
    return <MergeSheet computer={home} agent={{ ...fork.agent, id: from.trip }} far={far} onChanged={onChanged} />;
  }
  return (
    <Sheet title={title}>
      {reasonOf(error) === "unresolved" ? (
        <Unfinished {...fork} error={error} onChanged={onChanged} />
      ) : reasonOf(error) === "working" ? (
        <Waiting computer={fork.computer}>It is working. What it changes shows here when it is done…</Waiting>
      ) : (
        <Waiting computer={home.online.value ? fork.computer : home} error={error}>
          {message}
        </Waiting>
      )}
    </Sheet>
  );
}

export function FarUndoSheet({ from, onChanged, ...fork }: Props) {
  const [home, name] = [computerWith(from.address), called(fork.agent)];
  if (!home?.owned.value) return <NotOwned title={`Undo the merge of ${name}?`} from={from} />;
  const undone = () => toastFailure(noteMerge(fork).then(onChanged));
  return <UndoSheet computer={home} id={from.trip} name={name} onChanged={onChanged} onUndone={undone} />;
}

function NotOwned({ title, from }: { title: string; from: Homeland }) {
  return (
    <Sheet title={title}>
      <Callout tone="error">
        Its source is on {from.node}. Pair this device with that computer as an owner, or use one that is.
      </Callout>
    </Sheet>
  );
}
