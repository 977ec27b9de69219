interface Props {
  label: string;
  hint?: string;
  on: boolean;
  busy?: boolean;
  disabled?: boolean;
  onToggle(on: boolean): void;
}

export function Switch({ label, hint, on, busy, disabled, onToggle }: Props) {
  return (
    <label class="line">
      <span>
        {label}
        {hint && <small>{hint}</small>}
      </span>
      <input
        type="checkbox"
        role="switch"
        aria-checked={on}
        checked={on}
        aria-busy={busy}
        disabled={disabled}
        onChange={() => onToggle(!on)}
      />
    </label>
  );
}
