import {
  Bell,
  BellOff,
  GitFork,
  type LucideIcon,
  MessageSquare,
  Pause,
  Play,
  SlidersHorizontal,
  Trash2,
} from "lucide-preact";
import { isDormant, type Subject } from "../../logic/subjects";
import { harnessLabel } from "../../logic/words";
import type { Agent } from "../../protocol";
import type { Computer } from "../../state/computer";
import { closeSheet, go, openSheet } from "../../state/navigation";
import { mute, subscription } from "../../state/push";
import { toastFailure } from "../../state/toasts";
import { Sheet } from "../parts/Sheet";
import { ConfigureSheet } from "./ConfigureSheet";
import { ConfirmSheet } from "./ConfirmSheet";
import { ContinueSheet } from "./ContinueSheet";
import { ForkSheet } from "./ForkSheet";

interface Action {
  icon: LucideIcon;
  label: string;
  dangerous?: boolean;
  run(): void;
}

export function ActionsSheet({ computer, subject }: { computer: Computer; subject: Subject }) {
  const fork: Action = {
    icon: GitFork,
    label: "Fork",
    run: () => openSheet(<ForkSheet computer={computer} source={subject} />),
  };
  const actions = [fork, ...(computer.owned.value ? ownerActions(computer, subject) : [])];
  return (
    <Sheet title={subject.title}>
      <p class="hint">
        {harnessLabel(subject.cli)} on {computer.name}, in {subject.cwd}
      </p>
      <ul class="menu">
        {actions.map(({ icon: Icon, label, dangerous, run }) => (
          <li key={label}>
            <button type="button" class={dangerous ? "dangerous" : undefined} onClick={run}>
              <Icon size={20} />
              {label}
            </button>
          </li>
        ))}
      </ul>
    </Sheet>
  );
}

function* ownerActions(computer: Computer, subject: Subject): Generator<Action> {
  const { agent, id } = subject;
  if (isDormant(subject)) {
    yield {
      icon: MessageSquare,
      label: "Continue here",
      run: () => openSheet(<ContinueSheet computer={computer} subject={subject} />),
    };
  }
  if (agent) {
    yield {
      icon: SlidersHorizontal,
      label: "Model and permissions",
      run: () => openSheet(<ConfigureSheet computer={computer} id={id} />),
    };
  }
  if (subscription.value) {
    const muted = computer.muted.value.includes(id);
    yield {
      icon: muted ? Bell : BellOff,
      label: muted ? "Unmute" : "Mute",
      run: () => closeAnd(mute(computer, id, !muted)),
    };
  }
  if (agent) {
    const paused = agent.state === "paused";
    const toggle = () => closeAnd(computer.link.call(paused ? "agent.resume" : "agent.pause", { agent: id }));
    yield { icon: paused ? Play : Pause, label: paused ? "Resume" : "Pause", run: toggle };
    yield { icon: Trash2, label: "Remove", dangerous: true, run: () => askToRemove(computer, agent) };
  }
}

function closeAnd(request: Promise<unknown>): void {
  closeSheet();
  toastFailure(request);
}

function askToRemove(computer: Computer, { id, name }: Agent): void {
  const remove = async () => {
    await computer.link.call("agent.remove", { agent: id });
    if (location.hash.endsWith(`/${id}`)) go("#/");
  };
  openSheet(
    <ConfirmSheet title={`Remove ${name}?`} verb="Remove" action={remove}>
      It stops and leaves the roster. Its conversation stays on {computer.name}, to be continued or forked later.
    </ConfirmSheet>,
  );
}
