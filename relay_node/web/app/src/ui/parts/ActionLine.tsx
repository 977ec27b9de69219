interface Props {
  title: string;
  hint: string;
  verb: string;
  /** The button's whole name, for those who cannot see its line. */
  label: string;
  onClick(): void;
}

/** A line of the settings, with one button. */
export function ActionLine({ title, hint, verb, label, onClick }: Props) {
  return (
    <li class="line">
      <span>
        {title}
        <small>{hint}</small>
      </span>
      <button type="button" class="button quiet" aria-label={label} onClick={onClick}>
        {verb}
      </button>
    </li>
  );
}
