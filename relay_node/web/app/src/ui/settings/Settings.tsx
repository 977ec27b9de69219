import { Plus } from "lucide-preact";
import { computers } from "../../state/computers";
import { disablePush, enablePush, pushObstacle, subscription } from "../../state/push";
import { Failure } from "../parts/Failure";
import { Switch } from "../parts/Switch";
import { TopBar } from "../parts/TopBar";
import { useAction } from "../parts/useAction";
import { ComputerSettings } from "./ComputerSettings";

export function Settings() {
  return (
    <>
      <TopBar title="Settings" />
      <div class="scroller grouped">
        <div class="settings">
          <Notifications />
          {computers.value.map((computer) => (
            <ComputerSettings key={computer.key} computer={computer} />
          ))}
          <a class="button tinted wide" href="#/add">
            <Plus size={18} />
            Add a computer
          </a>
          <p class="hint">
            What passes between this device and your computers is encrypted from end to end. Whoever serves this app (
            {location.host}) could change it.{" "}
            <a href="licenses.txt" target="_blank" rel="noopener">
              Licences
            </a>
          </p>
        </div>
      </div>
    </>
  );
}

function Notifications() {
  const { busy, error, run } = useAction();
  const on = subscription.value !== undefined;
  const obstacle = pushObstacle();
  return (
    <div class="stack">
      <div class="card">
        <Switch
          label="Notifications"
          hint={obstacle ?? "When an agent on any of your computers needs you or has finished."}
          on={on}
          busy={busy}
          disabled={Boolean(obstacle) && !on}
          onToggle={() => run(on ? disablePush : enablePush)}
        />
      </div>
      <Failure error={error} />
    </div>
  );
}
