import { Laptop } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { moment } from "../../logic/words";
import type { Device } from "../../protocol";
import type { Computer } from "../../state/computer";
import { computers } from "../../state/computers";
import { openSheet, readdress, route } from "../../state/navigation";
import { FleetSettings } from "../fleet/FleetSettings";
import { ActionLine } from "../parts/ActionLine";
import { LinkStatus } from "../parts/Status";
import { ConfirmSheet } from "../sheets/ConfirmSheet";
import { UsageSheet } from "../usage/UsageSheet";
import { DeviceNameSheet } from "./DeviceNameSheet";
import { askToForget } from "./forgetting";
import { HealthSheet } from "./HealthSheet";
import { RemovedForks } from "./RemovedForks";
import { RestartSheet } from "./RestartSheet";
import { SharingSheet } from "./SharingSheet";

export function ComputerSettings({ computer }: { computer: Computer }) {
  const { devices, reload } = useDevices(computer);
  useHealthLink(computer);
  const shares = computer.description.value.shares_terminals;
  const waiting = computer.onDisk.value;
  useEffect(() => {
    if (computer.restartable.peek()) computer.lookAtDisk().catch(() => {});
  }, [computer]);
  return (
    <section class="computer" aria-label={`Settings for ${computer.name}`}>
      <header>
        <Laptop size={17} />
        <h2>{computer.name}</h2>
        <LinkStatus computer={computer} />
      </header>
      <ul class="card">
        <li class="line">
          <span>
            Paired as {computer.owned.value ? "an owner" : "a viewer"}
            <small>
              relay-node {computer.description.value.version}, through {computer.link.address.relay}
            </small>
          </span>
          <button type="button" class="button quiet dangerous" onClick={() => askToForget(computer)}>
            Forget
          </button>
        </li>
        {computer.commandable.value && (
          <ActionLine
            title="Health"
            hint="Checks, the log and backups"
            verb="Check"
            label={`Check ${computer.name}`}
            onClick={() => openSheet(<HealthSheet computer={computer} />)}
          />
        )}
        {computer.commandable.value && (
          <ActionLine
            title="Usage"
            hint="Tokens spent, and what is left"
            verb="Show"
            label={`Show the usage on ${computer.name}`}
            onClick={() => openSheet(<UsageSheet computer={computer} />)}
          />
        )}
        {computer.restartable.value && (
          <ActionLine
            title="Code and settings"
            hint={waiting?.new_code || waiting?.new_settings ? "Changed on disk" : "As they are on disk"}
            verb="Restart"
            label={`Restart ${computer.name}`}
            onClick={() => openSheet(<RestartSheet computer={computer} />)}
          />
        )}
        {computer.online.value && computer.hasTerminals.value && (
          <ActionLine
            title="Terminals"
            hint={shares ? "Shared with your devices" : "Not shared"}
            verb={shares ? "Show" : "Set up"}
            label={`${shares ? "Show" : "Set up"} the terminals on ${computer.name}`}
            onClick={() => openSheet(<SharingSheet computer={computer} />)}
          />
        )}
        {devices.map((device) => (
          <li class="line with-action" key={device.id}>
            <span>
              {device.name}
              <small>
                {device.role === "owner" ? "Owner" : "Viewer"} · paired {moment(device.paired_at)}{" "}
              </small>
              <small>Last connected {moment(device.last_seen_at)}</small>
              <button
                type="button"
                class="button quiet"
                aria-label={`Rename ${device.name}`}
                onClick={() => openSheet(<DeviceNameSheet computer={computer} device={device} onRenamed={reload} />)}
              >
                Rename
              </button>
            </span>
            {device.id === computer.caller.value.id ? (
              <span class="tag">This device</span>
            ) : (
              <button
                type="button"
                class="button quiet dangerous"
                aria-label={`Revoke ${device.name}`}
                onClick={() => askToRevoke(computer, device)}
              >
                Revoke
              </button>
            )}
          </li>
        ))}
      </ul>
      {computer.commandable.value && computer.fleet.supported.value && <FleetSettings computer={computer} />}
      <RemovedForks computer={computer} />
    </section>
  );
}

/** An error's button leads here. */
function useHealthLink(computer: Computer): void {
  const shown = route.value;
  const wanted =
    shown.screen === "settings" &&
    (shown.health === computer.key || (shown.health === "" && computers.value.length === 1));
  useEffect(() => {
    if (!wanted) return;
    readdress("#/settings");
    openSheet(<HealthSheet computer={computer} />);
  }, [computer, wanted]);
}

function useDevices(computer: Computer) {
  const [devices, setDevices] = useState<Device[]>([]);
  const able = computer.commandable.value;
  const load = () => computer.link.call("device.list", {}).then(setDevices, () => {}); // Loaded again on reconnecting.
  useEffect(() => {
    if (!able) return undefined;
    load();
    return computer.listen(({ event }) => event.type.startsWith("device.") && load());
  }, [computer, able]);
  return { devices: able ? devices : [], reload: load };
}

function askToRevoke(computer: Computer, { id, name }: Device): void {
  openSheet(
    <ConfirmSheet
      title={`Revoke ${name}?`}
      verb="Revoke"
      action={() => computer.link.call("device.revoke", { device: id })}
    >
      It is cut off from {computer.name} at once, and needs a new link to come back.
    </ConfirmSheet>,
  );
}
