// A preview, and the request that confirms it. If things have moved on, nothing is done and the new state is shown.
import { useRef, useState } from "preact/hooks";
import { promptsIn } from "../../logic/refusals";
import type { Diff, ParamsOf, ResultOf } from "../../protocol";
import { hasCode } from "../../protocol/errors";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { sheet } from "../../state/navigation";
import { newRequestId } from "../../state/storage";
import { toast, toastFailure } from "../../state/toasts";
import { useAction } from "../parts/useAction";

type Confirmed = "agent.revert" | "agent.unrevert" | "git.commit" | "git.push" | "git.pull_request";

export function useConfirming<M extends Confirmed>(computer: Computer, method: M, params: ParamsOf<M>, wanted = true) {
  const { result, error, askAgain } = useAnswer(computer, method, { ...params, preview: true }, wanted);
  const last = useRef(result);
  last.current = result ?? last.current;
  const [movedOn, setMovedOn] = useState(false);
  const [done, setDone] = useState<ResultOf<M>>();
  const action = useAction();
  const prompts = promptsIn(action.error);
  /** `news` is shown if the person has left the sheet meanwhile. */
  const confirm = (more: Partial<ParamsOf<M>>, news: string, onDone?: (result: ResultOf<M>) => void) =>
    action.run(async () => {
      const own = sheet.peek();
      const anyway = prompts.length > 0 ? { despite_prompts: true } : {};
      const whole = { ...params, ...more, ...anyway, mark: result?.mark, request_id: newRequestId() };
      const request = computer.link.repeat(method, whole);
      setMovedOn(false);
      await request.then(onDone, () => {});
      if (sheet.peek() !== own) return toastFailure(request.then(() => toast(news)));
      try {
        setDone(await request);
      } catch (failure) {
        askAgain(); // A hook that failed may have changed files.
        if (!hasCode(failure, "needs_confirmation", "merge_conflict")) throw failure;
        setMovedOn(true);
      }
    });
  return {
    /** The last one stays while a new one is on its way. */
    preview: last.current,
    isCurrent: result !== undefined,
    error,
    movedOn,
    done,
    prompts,
    busy: action.busy,
    failure: action.error,
    confirm,
  };
}

export type Confirming = Pick<
  ReturnType<typeof useConfirming>,
  "isCurrent" | "movedOn" | "prompts" | "busy" | "failure"
>;

/** One file's part of a preview. */
export async function previewDiff<M extends "agent.revert" | "agent.unrevert" | "git.commit">(
  computer: Computer,
  method: M,
  params: ParamsOf<M>,
  path: string,
): Promise<Diff> {
  const { diff } = await computer.link.call(method, { ...params, preview: true, show: path });
  return diff ?? { text: "", shortened: false };
}
