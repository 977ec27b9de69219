// The screens and sheets in seldom.ts are not needed for the first screen, so they load when one is first wanted.
import { signal } from "@preact/signals";
import { type ComponentType, h } from "preact";
import { useEffect } from "preact/hooks";
import { closeSheet } from "../state/navigation";
import { toast } from "../state/toasts";
import type * as seldom from "./seldom";

type Parts = typeof seldom;

const parts = signal<Parts | undefined>(undefined);

export async function loadLater(): Promise<void> {
  parts.value = await import("./seldom");
}

function explain(): void {
  closeSheet();
  toast("That part of the app did not load. Reload the page and try again.");
}

function later<Name extends keyof Parts>(name: Name, onFailure = explain): Parts[Name] {
  const StandIn = (props: object) => {
    useEffect(() => void loadLater().catch(onFailure), []);
    return parts.value ? h(parts.value[name] as ComponentType<object>, props) : null;
  };
  return StandIn as Parts[Name];
}

export const AgentSettingsSheet = later("AgentSettingsSheet");
export const AnswerAlike = later("AnswerAlike");
export const ClearSheet = later("ClearSheet");
export const CloneSheet = later("CloneSheet");
export const CompactSheet = later("CompactSheet");
export const CompareScreen = later("CompareScreen");
export const ConfigureSheet = later("ConfigureSheet");
export const ContinueSheet = later("ContinueSheet");
export const CustomCloneSheet = later("CustomCloneSheet");
export const ExportSheet = later("ExportSheet");
export const FanoutSheet = later("FanoutSheet");
export const FeedScreen = later("FeedScreen");
export const ForkRequestSheet = later("ForkRequestSheet");
export const ForkSheet = later("ForkSheet");
export const ForkAtHit = later("ForkAtHit");
export const HitSentence = later("HitSentence");
export const IndexNote = later("IndexNote");
export const GoOnElsewhere = later("GoOnElsewhere");
export const GoOnLater = later("GoOnLater");
export const GroupSheet = later("GroupSheet");
export const IdentitySheet = later("IdentitySheet");
export const InstructionsSheet = later("InstructionsSheet");
export const LintScreen = later("LintScreen");
export const MailSheet = later("MailSheet");
export const MergeSheet = later("MergeSheet");
export const NewAgentSheet = later("NewAgentSheet");
export const RemoveSheet = later("RemoveSheet");
export const RenameSheet = later("RenameSheet");
export const RestartSheet = later("RestartSheet");
export const ReviewScreen = later("ReviewScreen");
export const FollowTurns = later("FollowTurns");
export const TurnLine = later("TurnLine");
export const Reveal = later("Reveal");
export const RewindSheet = later("RewindSheet");
export const Settings = later("Settings");
export const ShareSheet = later("ShareSheet");
export const SharingSheet = later("SharingSheet");
export const TmuxSheet = later("TmuxSheet");
export const TreeSheet = later("TreeSheet");
export const UnderWaySheet = later("UnderWaySheet");
export const AttachedFiles = later("AttachedFiles");
export const AttachMenu = later("AttachMenu");
export const Background = later("Background", () => {});
export const FilesSheet = later("FilesSheet");
