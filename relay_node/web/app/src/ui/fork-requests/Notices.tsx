import type { Member } from "../../state/members";
import { openSheet } from "../../state/navigation";
import * as later from "../later";
import { Callout } from "../parts/Callout";

export function ForkRequestNotices({ computer, agent }: Member) {
  return (
    <>
      {agent.fork_requests
        ?.filter(({ waits }) => waits)
        .map(({ id }) => (
          <Callout
            key={id}
            tone="warning"
            action={
              <button
                type="button"
                class="button quiet"
                onClick={() => openSheet(<later.ForkRequestSheet computer={computer} id={id} />)}
              >
                See the request
              </button>
            }
          >
            It asks to be forked.
          </Callout>
        ))}
    </>
  );
}
