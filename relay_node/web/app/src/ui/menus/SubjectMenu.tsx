// The menu of one agent or conversation.
import {
  Bell,
  BellOff,
  BookText,
  CircleCheck,
  Copy,
  CopyPlus,
  Eraser,
  FileDiff,
  FileDown,
  FingerprintPattern,
  FolderOpen,
  GitCompareArrows,
  GitFork,
  Layers,
  ListTree,
  MessageSquare,
  Pause,
  Pencil,
  Play,
  Settings2,
  Share2,
  Shrink,
  SlidersHorizontal,
  Split,
  SquareTerminal,
  Trash2,
  Wrench,
} from "lucide-preact";
import { useEffect } from "preact/hooks";
import { changesHash, compareHash } from "../../logic/routes";
import { newestSetOf } from "../../logic/sets";
import { idAsSource, isDormant, type Subject } from "../../logic/subjects";
import { harnessLabel } from "../../logic/words";
import type { Agent } from "../../protocol";
import type { Computer } from "../../state/computer";
import { everyAgent } from "../../state/computers";
import type { Member } from "../../state/members";
import { go } from "../../state/navigation";
import { mute, subscription } from "../../state/push";
import { select } from "../../state/selection";
import * as later from "../later";
import type { MenuItem } from "../parts/Menu";
import { MenuSheet } from "../parts/MenuSheet";
import type { Point } from "../parts/placing";
import { does, opens, sections } from "./items";

interface Props {
  computer: Computer;
  subject: Subject;
  /** On a branch that was left, only what reads it is offered. */
  branch?: string;
  /** Whether it was opened from the roster. */
  inRoster?: boolean;
}

export function SubjectMenu({ at, ...props }: Props & { at: Point }) {
  const { computer, subject } = props;
  useEffect(() => {
    later.loadLater().catch(() => {}); // So that what is chosen opens at once.
    if (computer.owned.peek()) computer.fleet.loadMembership(); // No event tells of joining.
  }, [computer]);
  const items = computer.owned.value
    ? sections(offshoots(props), upkeep(props), standing(props))
    : [...fork(props), ...identity(props)];
  const name = subject.agent?.title ? `@${subject.agent.name} · ` : "";
  const hint = `${name}${harnessLabel(subject.cli)} on ${computer.name}, in ${computer.shortPath(subject.cwd)}`;
  return <MenuSheet title={subject.title} hint={hint} items={items} at={at} />;
}

function* fork({ computer, subject, branch }: Props): Generator<MenuItem> {
  if (computer.can(subject, "fork"))
    yield opens(GitFork, "Fork", <later.ForkSheet computer={computer} source={subject} branch={branch} />);
}

function* offshoots(props: Props): Generator<MenuItem> {
  const { computer, subject, branch } = props;
  const { agent } = subject;
  const id = idAsSource(subject);
  yield* fork(props);
  if (agent && !branch && computer.fleet.supported.value) yield clone({ computer, agent });
  if (computer.can(subject, "fork"))
    yield opens(Split, "Try several ways", <later.FanoutSheet computer={computer} source={subject} branch={branch} />);
  if (!branch && !subject.folderMissing) {
    yield { icon: FileDiff, label: "Changes", run: () => go(changesHash(computer.key, subject.id)) };
    yield opens(FolderOpen, "Files", <later.FilesSheet computer={computer} source={subject.id} cwd={subject.cwd} />);
  }
  const set = newestSetOf(id, everyAgent());
  if (set)
    yield { icon: GitCompareArrows, label: "Compare its forks", run: () => go(compareHash(computer.key, id, set)) };
  if (isDormant(subject) && !subject.carriesOn && !subject.folderMissing && !branch)
    yield opens(MessageSquare, "Continue here", <later.ContinueSheet computer={computer} subject={subject} />);
  if (computer.can(subject, "history"))
    yield opens(
      ListTree,
      "Branches and forks",
      <later.TreeSheet computer={computer} subject={subject} branch={branch} />,
    );
}

function clone(member: Member): MenuItem {
  const fresh = <later.CloneSheet {...member} />;
  const submenu = [
    opens(Copy, "Fresh", fresh, "Its settings, with no memory"),
    opens(CopyPlus, "Profile", <later.CloneSheet {...member} mode="profile" />, "Also its instructions and skills"),
    opens(SlidersHorizontal, "Custom", <later.CustomCloneSheet {...member} />, "Change things first"),
  ];
  return { ...opens(Copy, "Clone", fresh), submenu };
}

function* upkeep(props: Props): Generator<MenuItem> {
  const { computer, subject, branch } = props;
  const { agent } = subject;
  const sheet = <later.ExportSheet computer={computer} subject={subject} branch={branch} />;
  const exporting = computer.can(subject, "history") ? [opens(FileDown, "Export", sheet)] : [];
  if (agent && !branch) {
    const member = { computer, agent };
    yield* folded(MessageSquare, "Conversation", [...exporting, ...conversation(member)]);
    yield* folded(Wrench, "Set-up", [...setUp(member)]);
  } else yield* exporting;
  yield* identity(props);
}

function folded(icon: MenuItem["icon"], label: string, submenu: MenuItem[]): MenuItem[] {
  return submenu.length > 1 ? [{ icon, label, submenu }] : submenu;
}

function* conversation(member: Member): Generator<MenuItem> {
  const { computer, agent } = member;
  if (agent.state === "attached") return;
  if (computer.can(agent, "compact")) yield opens(Shrink, "Compact", <later.CompactSheet {...member} />);
  if (computer.fleet.supported.value) yield opens(Eraser, "Clear", <later.ClearSheet members={[member]} />);
  if (computer.can(agent, "terminal")) yield opens(SquareTerminal, "Open in tmux", <later.TmuxSheet {...member} />);
}

function* setUp(member: Member): Generator<MenuItem> {
  const { computer, agent } = member;
  const { fleet, link } = computer;
  const configure = <later.ConfigureSheet computer={computer} id={agent.id} />;
  yield unlessAttached(agent, opens(SlidersHorizontal, "Model and permissions", configure));
  if (fleet.supported.value) {
    yield opens(BookText, "Instructions", <later.InstructionsSheet {...member} />);
    yield opens(
      Settings2,
      fleet.classes.value?.length ? "Class and settings" : "More settings",
      <later.AgentSettingsSheet {...member} />,
    );
    yield opens(Pencil, "Rename", <later.RenameSheet {...member} />);
    yield opens(Layers, "Group", <later.GroupSheet members={[member]} />);
  }
  if (fleet.isShared(agent.id))
    yield does(Share2, "Stop sharing", async () => {
      fleet.membership.value = await link.call("workspace.share", { agent: agent.id, shared: false });
    });
  else if (fleet.membership.value?.joined)
    yield opens(Share2, "Share in Agent Relay", <later.ShareSheet {...member} />);
}

function unlessAttached({ state }: Agent, item: MenuItem): MenuItem {
  return state === "attached" ? { ...item, hint: "Not while a terminal has it", disabled: true } : item;
}

function* identity({ computer, subject, branch }: Props): Generator<MenuItem> {
  if (subject.identity && !branch && (computer.usesIdentities.value || subject.subagents?.length))
    yield opens(FingerprintPattern, "Identity", <later.IdentitySheet computer={computer} id={subject.id} />);
}

function* standing({ computer, subject: { id, agent }, branch, inRoster }: Props): Generator<MenuItem> {
  if (branch) return;
  if (agent && inRoster) yield does(CircleCheck, "Select", () => select([{ computer, agent }]));
  if (subscription.value) {
    const muted = computer.muted.value.includes(id);
    yield does(muted ? Bell : BellOff, muted ? "Unmute" : "Mute", () => mute(computer, id, !muted));
  }
  if (!agent) return;
  if (agent.state === "paused") yield does(Play, "Resume", () => computer.link.call("agent.resume", { agent: id }));
  else
    yield unlessAttached(
      agent,
      does(Pause, "Pause", () => computer.link.call("agent.pause", { agent: id })),
    );
  yield { ...opens(Trash2, "Remove", <later.RemoveSheet members={[{ computer, agent }]} />), dangerous: true };
}
