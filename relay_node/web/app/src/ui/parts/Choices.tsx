import { useId } from "preact/hooks";

export interface Option<T> {
  value: T;
  label: string;
  hint?: string;
  disabled?: boolean;
}

interface Props<T> {
  legend: string;
  options: Option<T>[];
  chosen: (T | null | undefined)[];
  multiple?: boolean;
  /** Side by side, for a few short options. */
  segmented?: boolean;
  onChoose(value: T): void;
}

/** More names of harnesses do not fit side by side on a phone. */
export const MOST_SEGMENTS = 3;

export function Choices<T extends string>({ legend, options, chosen, multiple, segmented, onChoose }: Props<T>) {
  const name = useId();
  return (
    <fieldset class="field">
      <legend>{legend}</legend>
      <div class={segmented ? "segments" : "choices"}>
        {options.map(({ value, label, hint, disabled }) => (
          <label key={value}>
            <input
              type={multiple ? "checkbox" : "radio"}
              name={name}
              checked={chosen.includes(value)}
              disabled={disabled}
              onChange={() => onChoose(value)}
            />
            <span>
              {label}
              {hint && <small>{hint}</small>}
            </span>
          </label>
        ))}
      </div>
    </fieldset>
  );
}
