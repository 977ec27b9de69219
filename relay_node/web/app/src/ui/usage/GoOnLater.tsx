// For an agent that ran out of quota: have it go on at the reset, and show that this is pending.
import { useState } from "preact/hooks";
import { harnessLabel, moment } from "../../logic/words";
import type { Agent } from "../../protocol";
import { reasonOf } from "../../protocol/errors";
import type { Computer } from "../../state/computer";
import { toastFailure } from "../../state/toasts";
import { Callout } from "../parts/Callout";
import { Failure } from "../parts/Failure";
import { Field, submitting } from "../parts/Field";
import { useAction } from "../parts/useAction";
import "./usage.css";

export function GoOnLater({ computer, agent }: { computer: Computer; agent: Agent }) {
  const { run, busy, error } = useAction();
  const [time, setTime] = useState<string>();
  const able = computer.commandable.value;
  const tell = (params: { at?: number; cancel?: boolean }) =>
    computer.link.call("agent.go_on", { agent: agent.id, ...params });

  if (agent.goes_on_at) {
    const cancel = (
      <button type="button" class="button quiet" onClick={() => toastFailure(tell({ cancel: true }))}>
        Cancel
      </button>
    );
    return (
      <Callout tone="info" action={able && cancel}>
        It goes on by itself at {moment(agent.goes_on_at)}.
      </Callout>
    );
  }
  // An older node does not have the field, nor the method.
  if (!able || agent.goes_on_at === undefined) return null;
  const plan = async () => {
    try {
      await tell(time ? { at: nextTime(time) } : {});
    } catch (failure) {
      if (reasonOf(failure) !== "no_reset") throw failure;
      setTime("");
    }
  };
  return (
    <form class="go-on" onSubmit={submitting(() => run(plan))}>
      {time !== undefined && (
        <Field label={`${harnessLabel(agent.cli)} has not said when it resets. Go on at`}>
          <input type="time" required value={time} onInput={(event) => setTime(event.currentTarget.value)} />
        </Field>
      )}
      <button type="submit" class="button wide" disabled={busy}>
        {time === undefined ? "Go on at the reset" : "Go on then"}
      </button>
      <Failure error={error} />
    </form>
  );
}

/** When this device's clock next shows "18:30". */
function nextTime(time: string): number {
  const [hours = 0, minutes = 0] = time.split(":").map(Number);
  const date = new Date();
  date.setHours(hours, minutes, 0, 0);
  if (date.getTime() < Date.now() - 60_000) date.setDate(date.getDate() + 1);
  return date.getTime() / 1000;
}
