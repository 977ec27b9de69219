import { closeSheet, sheet } from "../../state/navigation";
import { toastFailure } from "../../state/toasts";
import { submitting } from "../parts/Field";
import { useAction } from "../parts/useAction";

/** For a sheet's form. `then` follows a save, unless the person has moved on meanwhile. */
export function useSaving(save: () => Promise<unknown>, then: () => void = closeSheet) {
  const { run, ...state } = useAction();
  const submit = async () => {
    const own = sheet.peek();
    const saved = save();
    await saved.catch(() => {});
    if (sheet.peek() === own) await saved.then(then);
    else toastFailure(saved);
  };
  return { ...state, onSubmit: submitting(() => run(submit)) };
}
