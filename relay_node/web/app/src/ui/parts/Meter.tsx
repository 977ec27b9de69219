interface Props {
  label: string;
  /** What the bar shows, in words. */
  reading: string;
  /** Without it, the bar is empty. */
  percent?: number;
  crowded: boolean;
}

export function Meter({ label, reading, percent, crowded }: Props) {
  return (
    <div class="context">
      <p>
        <span>{label}</span> <span>{reading}</span>
      </p>
      <div class={crowded ? "meter crowded" : "meter"} aria-hidden="true">
        {percent !== undefined && <i style={{ width: `${percent}%` }} />}
      </div>
    </div>
  );
}
