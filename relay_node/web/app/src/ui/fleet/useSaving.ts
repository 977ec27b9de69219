import { submitting } from "../parts/Field";
import { finishInSheet, useAction } from "../parts/useAction";

/** For a sheet's form. `then` follows a save, unless the person has moved on meanwhile. */
export function useSaving<T = never>(save: (given?: T) => Promise<unknown>, then?: () => void) {
  const { run, ...state } = useAction();
  const submit = (given?: T) => run(() => finishInSheet(() => save(given), then));
  return { ...state, onSubmit: submitting(submit), saveWith: submit };
}
