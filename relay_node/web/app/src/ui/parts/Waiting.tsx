import type { Computer } from "../../state/computer";
import { Failure } from "./Failure";

/** Stands in for an answer that has not come, and says why. */
export function Waiting({ computer, error, children }: { computer: Computer; error?: unknown; children: string }) {
  const online = computer.online.value;
  if (error && online) return <Failure error={error} />;
  return (
    <p class="hint" role="status">
      <span class="spinner" /> {online ? children : `Waiting for ${computer.name}…`}
    </p>
  );
}
