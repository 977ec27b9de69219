import { useEffect, useState } from "preact/hooks";
import { revealed } from "../../logic/untrusted";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { IgnoredList } from "./IgnoredList";

export type FirstStep = { current?: () => Promise<unknown> };

interface Props {
  computer: Computer;
  source: string;
  /** The sheet runs this before it forks, so that nothing is remembered unless the person confirms. */
  first: FirstStep;
}

/** The whole list until the owner has chosen for this project, and after that one line. */
export function IgnoredOffer({ computer, source, first }: Props) {
  const found = useAnswer(computer, "ignored.list", { source }).result;
  const [own, setOwn] = useState<string[]>();
  const files = found?.files ?? [];
  const fixed = files.filter(({ always }) => always).map(({ path }) => path);
  const free = files.filter(({ always }) => !always).map(({ path }) => path);
  const usual = files.filter(({ copied, settings }) => copied || (settings && !found?.chosen)).map(({ path }) => path);
  const ticked = own ?? usual;
  const open = own !== undefined || (!found?.chosen && free.length > 0);
  const save = () =>
    computer.link.call("ignored.choose", {
      source,
      copy: free.filter((path) => ticked.includes(path)),
      leave: free.filter((path) => !ticked.includes(path)),
    });
  first.current = open ? save : undefined;
  useEffect(
    () => () => {
      first.current = undefined;
    },
    [first],
  );
  if (files.length === 0) return null;
  if (open)
    return (
      <div class="ignored">
        <IgnoredList legend="Ignored files to copy" files={files} ticked={ticked} fixed={fixed} onChange={setOwn} />
        <p class="hint">{computer.name} remembers this for the project. They are never merged back.</p>
      </div>
    );
  return (
    <p class="model-line">
      <span>Ignored files</span>
      <span>{revealed(ticked.join(", ")) || "None is copied"}</span>
      <button type="button" class="button quiet" aria-label="Change the ignored files" onClick={() => setOwn(usual)}>
        Change
      </button>
    </p>
  );
}
