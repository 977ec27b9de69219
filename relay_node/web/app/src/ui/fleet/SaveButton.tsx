import type { Computer } from "../../state/computer";
import { Failure } from "../parts/Failure";

interface Props {
  computer?: Computer;
  label?: string;
  action: { busy: boolean; error?: unknown };
}

export function SaveButton({ computer, label = "Save", action: { busy, error } }: Props) {
  const away = computer && !computer.online.value;
  return (
    <div class="confirm">
      <Failure error={error} />
      <button type="submit" class="button primary wide" disabled={away} aria-busy={busy}>
        {busy && <span class="spinner" />}
        {away ? `Waiting for ${computer.name}…` : label}
      </button>
    </div>
  );
}
