import { ChevronsUpDown } from "lucide-preact";
import { useId } from "preact/hooks";
import type { Option } from "./Choices";

interface Props<T> {
  label: string;
  /** Tells it from its namesakes, for those who cannot see the heading that it stands under. */
  number?: number;
  options: Option<T>[];
  value: T;
  hint?: string;
  onChoose(value: T): void;
}

/** For a list that may be long. The browser draws the choices. */
export function Select<T extends string>({ label, number, options, value, hint, onChoose }: Props<T>) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <div class="select">
        <select
          id={id}
          aria-label={number ? `${label} ${number}` : undefined}
          value={value}
          onChange={(event) => onChoose(event.currentTarget.value as T)}
        >
          {options.map((option) => (
            <option key={option.value} value={option.value} disabled={option.disabled}>
              {option.label}
            </option>
          ))}
        </select>
        <ChevronsUpDown size={16} />
      </div>
      {hint && <small>{hint}</small>}
    </div>
  );
}
