import type { Computer } from "../../state/computer";
import { Callout } from "../parts/Callout";
import { askToForget } from "../settings/forgetting";

/** The relay's word that the device was revoked. It is no proof, so the person decides. */
export function Unpaired({ computer }: { computer: Computer }) {
  if (computer.link.status.value !== "unpaired") return null;
  return (
    <Callout tone="warning">
      <p>{computer.name} does not seem to know this device any more. It may have been revoked.</p>
      <div class="buttons">
        <a class="button" href="#/add">
          Pair again
        </a>
        <button type="button" class="button" onClick={() => askToForget(computer)}>
          Forget…
        </button>
      </div>
    </Callout>
  );
}
