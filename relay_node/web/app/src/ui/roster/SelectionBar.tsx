import { useEffect } from "preact/hooks";
import { sheet } from "../../state/navigation";
import { selected, stopSelecting } from "../../state/selection";
import { together } from "../menus/together";

/** In place of the search, while agents are being selected. */
export function SelectionBar() {
  useEffect(() => {
    const onKeyDown = ({ key }: KeyboardEvent) => key === "Escape" && !sheet.peek() && stopSelecting();
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
  return (
    <fieldset class="roster-foot selection-bar" aria-label="With the selected agents">
      {Object.values(together(selected.value)).map(({ icon: Icon, label, dangerous, applies, run }) => (
        <button key={label} type="button" class={dangerous ? "dangerous" : undefined} disabled={!applies} onClick={run}>
          <Icon size={20} />
          {label}
        </button>
      ))}
    </fieldset>
  );
}
