import type { Computer } from "../../state/computer";
import { forget } from "../../state/computers";
import { openSheet } from "../../state/navigation";
import { ConfirmSheet } from "../sheets/ConfirmSheet";

export function askToForget(computer: Computer): void {
  const revokes = computer.commandable.value;
  const action = async () => {
    if (revokes) await computer.link.call("device.revoke", { device: computer.caller.value.id });
    forget(computer);
  };
  openSheet(
    <ConfirmSheet title={`Forget ${computer.name}?`} verb="Forget" action={action}>
      Its agents carry on, but this device needs a new link to reach them.{" "}
      {revokes ? (
        "The computer forgets this device too."
      ) : (
        <>
          If <code>relay-node devices</code> still lists this device there, revoke it.
        </>
      )}
    </ConfirmSheet>,
  );
}
