// The two remedies for a finding. Each only adds a post to the feed.
import { useState } from "preact/hooks";
import type { Finding } from "../../protocol";
import type { Computer } from "../../state/computer";
import { Select } from "../parts/Select";
import { Sheet } from "../parts/Sheet";
import { ConfirmSheet } from "../sheets/ConfirmSheet";
import { SaveButton } from "./SaveButton";
import { useSaving } from "./useSaving";

interface Props {
  computer: Computer;
  finding: Finding;
  onSettled(): void;
}

export function FoldSheet({ computer, finding: { identity, likely_parent }, onSettled }: Props) {
  const names = new Map(computer.subjects.value.map((subject) => [subject.identity, subject.title]));
  const parents = [...new Set([likely_parent, ...names.keys()])].flatMap((each) =>
    each && each !== identity ? each : [],
  );
  const [parent, setParent] = useState(likely_parent ?? "");
  const saving = useSaving(async () => {
    if (!parent) throw new Error("Choose whose work it was.");
    await computer.link.call("identity.settle", { identity, remedy: "fold", parent });
    onSettled();
  });
  const options = parents.map((value) => ({
    value,
    label: names.get(value) ?? value,
  }));
  return (
    <Sheet title="Fold the work back">
      <form onSubmit={saving.onSubmit}>
        <p>A post says that what was written as {identity} is its parent's. No commit is rewritten.</p>
        <Select
          label="Parent"
          options={likely_parent ? options : [{ value: "", label: "Choose…" }, ...options]}
          value={parent}
          hint={parent === likely_parent ? `${parent} is the likely one.` : parent}
          onChoose={setParent}
        />
        <SaveButton computer={computer} label="Fold back" action={saving} />
      </form>
    </Sheet>
  );
}

export function AcceptSheet({ computer, finding: { identity }, onSettled }: Props) {
  return (
    <ConfirmSheet
      title="Accept and retire?"
      verb="Accept"
      look="primary"
      action={() => computer.link.call("identity.settle", { identity, remedy: "accept" }).then(onSettled)}
    >
      A post says that the work stays under {identity}, and that name is never given out. No commit is rewritten.
    </ConfirmSheet>
  );
}
