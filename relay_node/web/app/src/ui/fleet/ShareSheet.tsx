import type { Member } from "../../state/members";
import { ConfirmSheet } from "../sheets/ConfirmSheet";

export function ShareSheet({ computer: { fleet, link }, agent }: Member) {
  const share = async () => {
    fleet.membership.value = await link.call("workspace.share", { agent: agent.id });
  };
  return (
    <ConfirmSheet title={`Share ${agent.name}?`} verb="Share" look="primary" action={share}>
      It appears in your Agent Relay workspace, and can be sent messages from there.{" "}
      <strong>That path is not encrypted from end to end:</strong> whoever runs {fleet.membership.value?.url} can read
      what passes.
    </ConfirmSheet>
  );
}
