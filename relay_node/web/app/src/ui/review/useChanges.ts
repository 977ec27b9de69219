import { useEffect, useState } from "preact/hooks";
import type { ChangedFile, Changes, ChangesParams, Diff } from "../../protocol";
import { reasonOf } from "../../protocol/errors";
import { type Answer, unlessDropped } from "../../state/answers";
import type { Computer } from "../../state/computer";

const PAGES_READ = 4;

/** `scope` is a turn's id, `turns`, `uncommitted`, or empty for what the node thinks best. */
export function useChanges(computer: Computer, source: string, scope: string, round: number) {
  const [own, setOwn] = useState(0);
  const [answer, setAnswer] = useState<Answer<Changes> & { scope?: string }>({});
  const params: ChangesParams =
    scope === "turns" || scope === "uncommitted" ? { source, of: scope } : { source, turn: scope || undefined };
  const online = computer.online.value;
  useEffect(() => {
    if (!online) return undefined;
    return unlessDropped(computer.link.call("changes.list", params), (outcome) => {
      if (outcome.result || computer.online.peek()) setAnswer({ ...outcome, scope });
    });
  }, [computer, source, scope, round, own, online]);
  const { result: changes, error } = answer.scope === scope ? answer : ({} as Answer<Changes>);
  const reload = () => setOwn((last) => last + 1);

  async function read({ path }: ChangedFile): Promise<Diff> {
    let [text, offset]: [string, number | null] = ["", 0];
    try {
      for (let page = 0; offset !== null && page < PAGES_READ; page++) {
        const patch = await computer.link.call("changes.diff", { ...params, path, mark: changes?.mark, offset });
        [text, offset] = [text + patch.text, patch.next_offset] as [string, number | null];
      }
    } catch (failure) {
      if (reasonOf(failure) === "changed") reload();
      throw failure;
    }
    return { text, shortened: offset !== null };
  }
  return { changes, error, reload, read };
}
