// The part of a computer's settings that concerns all of its agents.

import { useEffect } from "preact/hooks";
import { fleetHash } from "../../logic/routes";
import { count, levelLabel } from "../../logic/words";
import type { Membership } from "../../protocol";
import type { Computer } from "../../state/computer";
import { go, openSheet } from "../../state/navigation";
import { toastFailure } from "../../state/toasts";
import { ActionLine } from "../parts/ActionLine";
import { Sentence } from "../parts/Callout";
import { ConfirmSheet } from "../sheets/ConfirmSheet";
import { ClassesSheet } from "./ClassesSheet";
import { InstructionsSheet } from "./InstructionsSheet";

const RELEASE_MS = 60_000;

export function FleetSettings({ computer }: { computer: Computer }) {
  const { fleet } = computer;
  useEffect(() => void fleet.loadMembership(), [fleet]);
  const classes = fleet.classes.value ?? [];
  const membership = fleet.membership.value;
  return (
    <ul class="card" aria-label={`Agents on ${computer.name}`}>
      <ActionLine
        title="Classes"
        hint={classes.map(({ name }) => name).join(", ") || "Set-ups to start agents from"}
        verb="Edit"
        label="Edit the classes"
        onClick={() => openSheet(<ClassesSheet computer={computer} />)}
      />
      <ActionLine
        title="Common instructions"
        hint="For every agent, with their skills"
        verb="Edit"
        label="Edit the common instructions"
        onClick={() => openSheet(<InstructionsSheet computer={computer} />)}
      />
      <ActionLine
        title="Feed"
        hint="What agents have posted, and under which identities"
        verb="Open"
        label="Open the feed"
        onClick={() => go(fleetHash("feed", computer.key))}
      />
      <ActionLine
        title="Roster"
        hint="Agents, classes and instructions, as JSON"
        verb="Export"
        label="Export the roster"
        onClick={() => toastFailure(download(computer))}
      />
      {membership && <Workspace computer={computer} membership={membership} />}
    </ul>
  );
}

async function download(computer: Computer): Promise<void> {
  const roster = await computer.link.call("roster.export", {});
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([`${JSON.stringify(roster, null, 2)}\n`], { type: "application/json" }));
  link.download = `roster-${computer.name}.json`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), RELEASE_MS);
}

function Workspace({ computer, membership }: { computer: Computer; membership: Membership }) {
  const { joined, url, owner, permissions, problem, shared = [] } = membership;
  const leave = async () => {
    computer.fleet.membership.value = await computer.link.call("workspace.leave", {});
  };
  const askToLeave = () =>
    openSheet(
      <ConfirmSheet title="Leave the workspace?" verb="Leave" action={leave}>
        Its agents carry on here, and can no longer be reached from Agent Relay. To come back, run{" "}
        <code>relay-node join</code> on {computer.name}.
      </ConfirmSheet>,
    );
  const level = permissions && levelLabel(permissions);
  return (
    <li class="line">
      <span>
        Agent Relay
        <small>
          {joined ? (
            `Joined ${url} as ${owner} · ${count(shared.length, "agent")} shared${level ? ` · up to ${level}` : ""}`
          ) : (
            <Sentence text={`In no workspace. To join one, run \`relay-node join\` on ${computer.name}.`} />
          )}
        </small>
        {joined && <small>What passes through it is not encrypted from end to end.</small>}
        {problem && (
          <small class="invalid">
            <Sentence text={problem} />
          </small>
        )}
      </span>
      {joined && (
        <button type="button" class="button quiet dangerous" aria-label="Leave the workspace" onClick={askToLeave}>
          Leave
        </button>
      )}
    </li>
  );
}
