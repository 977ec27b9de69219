interface Props {
  label: string;
  values: string[];
  chosen: string;
  /** A shorter name for a value. */
  show?(value: string): string;
  onChoose(value: string): void;
}

/** Values to put in the field above with one tap. */
export function Chips({ label, values, chosen, show = String, onChoose }: Props) {
  if (values.length === 0) return null;
  return (
    <fieldset class="chips" aria-label={label}>
      {values.map((value) => (
        <button key={value} type="button" title={value} aria-pressed={value === chosen} onClick={() => onChoose(value)}>
          {show(value)}
        </button>
      ))}
    </fieldset>
  );
}
