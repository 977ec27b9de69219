import { useRef, useState } from "preact/hooks";
import { closeSheet, sheet } from "../../state/navigation";
import { toastFailure } from "../../state/toasts";

/** Runs one request at a time, and keeps its failure to show. A second tap meanwhile does nothing. */
export function useAction() {
  const running = useRef(false);
  const [state, setState] = useState<{ busy: boolean; error?: unknown }>({ busy: false });
  const run = async (action: () => Promise<unknown>) => {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    const error = await action().then(
      () => undefined,
      (failure: unknown) => failure,
    );
    running.current = false;
    setState({ busy: false, error });
  };
  return { ...state, run, clear: () => setState({ busy: running.current }) };
}

/** For a sheet's request. If the person has moved on meanwhile, `then` is not called, and a failure is a toast. */
export async function finishInSheet<T>(action: () => Promise<T>, then: (result: T) => void = closeSheet) {
  const own = sheet.peek();
  const outcome = action();
  await outcome.catch(() => {});
  if (sheet.peek() === own) then(await outcome);
  else toastFailure(outcome);
}
