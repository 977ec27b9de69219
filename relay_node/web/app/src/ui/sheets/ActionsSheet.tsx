import {
  Bell,
  BellOff,
  FileDown,
  GitCompareArrows,
  GitFork,
  ListTree,
  MessageSquare,
  Pause,
  Play,
  Shrink,
  SlidersHorizontal,
  Split,
  SquareTerminal,
  Trash2,
} from "lucide-preact";
import type { VNode } from "preact";
import { compareHash } from "../../logic/routes";
import { isDormant, isolatedForksOf, type Subject } from "../../logic/subjects";
import { harnessLabel } from "../../logic/words";
import type { Agent } from "../../protocol";
import type { Computer } from "../../state/computer";
import { closeSheet, go, openSheet } from "../../state/navigation";
import { mute, subscription } from "../../state/push";
import { toastFailure } from "../../state/toasts";
import { Menu, type MenuItem } from "../parts/Menu";
import { Sheet } from "../parts/Sheet";
import { CompactSheet } from "./CompactSheet";
import { ConfigureSheet } from "./ConfigureSheet";
import { ContinueSheet } from "./ContinueSheet";
import { ExportSheet } from "./ExportSheet";
import { FanoutSheet } from "./FanoutSheet";
import { ForkSheet } from "./ForkSheet";
import { RemoveSheet } from "./RemoveSheet";
import { TmuxSheet } from "./TmuxSheet";
import { TreeSheet } from "./TreeSheet";

interface Props {
  computer: Computer;
  subject: Subject;
  /** On a branch that was left, only what reads it is offered. */
  branch?: string;
}

export function ActionsSheet(props: Props) {
  const { computer, subject } = props;
  return (
    <Sheet title={subject.title}>
      <p class="hint">
        {harnessLabel(subject.cli)} on {computer.name}, in {computer.shortPath(subject.cwd)}
      </p>
      <Menu items={[...actions(props)]} />
    </Sheet>
  );
}

function* actions({ computer, subject, branch }: Props): Generator<MenuItem> {
  const { agent, id } = subject;
  yield opens(GitFork, "Fork", <ForkSheet computer={computer} source={subject} branch={branch} />);
  if (!computer.owned.value) return;
  yield opens(Split, "Try several ways", <FanoutSheet computer={computer} source={subject} branch={branch} />);
  if (isolatedForksOf(id, computer.agents.value).length > 0)
    yield { icon: GitCompareArrows, label: "Compare its forks", run: () => go(compareHash(computer.key, id)) };
  if (isDormant(subject) && !branch)
    yield opens(MessageSquare, "Continue here", <ContinueSheet computer={computer} subject={subject} />);
  yield opens(ListTree, "Branches and forks", <TreeSheet computer={computer} subject={subject} branch={branch} />);
  yield opens(FileDown, "Export", <ExportSheet computer={computer} subject={subject} branch={branch} />);
  if (branch) return;
  if (subscription.value) {
    const muted = computer.muted.value.includes(id);
    yield {
      icon: muted ? Bell : BellOff,
      label: muted ? "Unmute" : "Mute",
      run: () => closeAnd(mute(computer, id, !muted)),
    };
  }
  if (!agent) return;
  if (agent.state !== "attached") yield* processActions(computer, agent);
  yield {
    icon: Trash2,
    label: "Remove",
    dangerous: true,
    run: () => openSheet(<RemoveSheet computer={computer} agents={[agent]} />),
  };
}

function* processActions(computer: Computer, agent: Agent): Generator<MenuItem> {
  yield opens(SlidersHorizontal, "Model and permissions", <ConfigureSheet computer={computer} id={agent.id} />);
  yield opens(Shrink, "Compact", <CompactSheet computer={computer} agent={agent} />);
  yield opens(SquareTerminal, "Open in tmux", <TmuxSheet computer={computer} agent={agent} />);
  const paused = agent.state === "paused";
  const toggle = () => closeAnd(computer.link.call(paused ? "agent.resume" : "agent.pause", { agent: agent.id }));
  yield { icon: paused ? Play : Pause, label: paused ? "Resume" : "Pause", run: toggle };
}

function opens(icon: MenuItem["icon"], label: string, sheet: VNode): MenuItem {
  return { icon, label, run: () => openSheet(sheet) };
}

function closeAnd(request: Promise<unknown>): void {
  closeSheet();
  toastFailure(request);
}
