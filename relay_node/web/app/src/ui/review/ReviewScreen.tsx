import { ChevronsUpDown, FileCheck, MessageSquareOff, RotateCw } from "lucide-preact";
import { type ChangesRoute, changesHash, conversationHash } from "../../logic/routes";
import type { Subject } from "../../logic/subjects";
import { count } from "../../logic/words";
import type { ChangedFile, Changes, TurnChanges } from "../../protocol";
import type { Computer } from "../../state/computer";
import { computerWith } from "../../state/computers";
import { go, openSheet } from "../../state/navigation";
import { FinishBar, revertFile } from "../finishing/FinishBar";
import { Callout, Sentence } from "../parts/Callout";
import { Empty } from "../parts/Empty";
import { Failure } from "../parts/Failure";
import { IconButton } from "../parts/IconButton";
import { LinkStatus } from "../parts/Status";
import { TopBar } from "../parts/TopBar";
import { UnknownComputer } from "../parts/UnknownComputer";
import { Waiting } from "../parts/Waiting";
import { LineCounts } from "../text/Diff";
import { FileList } from "./FileList";
import { NotesSheet } from "./NotesSheet";
import { useChanges } from "./useChanges";
import { useNotes } from "./useNotes";
import { useSettling, useTurns } from "./useTurns";

const FILES_SHOWN = 100;
const FILES_OPEN = 10;
const LINES_OPEN = 400;

export function ReviewScreen({ route }: { route: ChangesRoute }) {
  const computer = computerWith(route.computer);
  if (!computer) return <UnknownComputer title="Changes" />;
  const subject = computer.subject(route.id);
  if (subject) return <Review key={subject.id} computer={computer} subject={subject} scope={route.scope ?? ""} />;
  return (
    <>
      <TopBar
        title="Changes"
        subtitle={<LinkStatus computer={computer} />}
        parent={conversationHash(computer.key, route.id)}
      />
      <Empty icon={MessageSquareOff} title="Not on the roster">
        Go back to look for its conversation.
      </Empty>
    </>
  );
}

function Review({ computer, subject, scope }: { computer: Computer; subject: Subject; scope: string }) {
  const round = useSettling(computer, subject.id);
  const turns = useTurns(computer, subject.id, round);
  const { changes, error, reload, read } = useChanges(computer, subject.id, scope, round);
  const notes = useNotes(computer, subject);
  const whose = { computer, agent: subject.id, turn: changes?.turn?.id, onChanged: reload };
  const canRevert = Boolean(changes?.file_count && changes.of !== "uncommitted" && !changes.turn?.inexact);
  const revertButton = ({ path, old_path }: ChangedFile) => (
    <button
      type="button"
      class="button quiet"
      onClick={() => revertFile({ ...whose, paths: old_path ? [path, old_path] : [path] })}
    >
      Revert this file…
    </button>
  );
  const showNotes = () => {
    notes.close();
    openSheet(<NotesSheet computer={computer} subject={subject} root={changes?.root} />);
  };
  return (
    <>
      <TopBar
        title="Changes"
        parent={conversationHash(computer.key, subject.id)}
        subtitle={computer.online.value ? <span dir="auto">{subject.title}</span> : <LinkStatus computer={computer} />}
      >
        <IconButton icon={RotateCw} label="Look again" onClick={reload} />
      </TopBar>
      <section class="scroller" aria-label="Changed files" tabIndex={0}>
        <div class="review">
          <Scopes computer={computer} subject={subject} scope={scope} turns={turns} changes={changes} />
          {changes?.warnings.map(({ code, message }) => (
            <Callout key={message} tone={code === "running" || code === "not_followed" ? "info" : "warning"}>
              <Sentence text={message} />
            </Callout>
          ))}
          {error ? (
            <Failure error={error} onRetry={reload} />
          ) : !changes ? (
            <Waiting computer={computer}>Looking…</Waiting>
          ) : changes.file_count === 0 ? (
            <Empty icon={FileCheck} title="No file has changed" />
          ) : (
            <>
              <p class="hint totals">
                <span>
                  {count(changes.file_count, "file")}, <LineCounts added={changes.added} removed={changes.removed} />
                </span>
                Tap a line to write a note.
              </p>
              <FileList
                key={scope}
                computer={computer}
                files={changes.files}
                total={changes.file_count}
                mark={changes.mark}
                read={read}
                shownAtFirst={FILES_SHOWN}
                openAtFirst={howManyFit(changes.files)}
                notes={notes}
                actions={canRevert ? revertButton : undefined}
              />
            </>
          )}
        </div>
      </section>
      <footer class="review-foot">
        {notes.written.length > 0 && (
          <button type="button" class="button tinted" onClick={showNotes}>
            Send {count(notes.written.length, "note")}…
          </button>
        )}
        {changes && <FinishBar {...whose} canRevert={canRevert} />}
      </footer>
    </>
  );
}

function howManyFit(files: ChangedFile[]): number {
  let lines = 0;
  const first = files.slice(0, FILES_OPEN);
  const tooMany = first.findIndex(({ added, removed }) => {
    lines += (added ?? 0) + (removed ?? 0);
    return lines > LINES_OPEN;
  });
  return tooMany < 0 || files.length === 1 ? first.length : tooMany;
}

interface ScopesProps {
  computer: Computer;
  subject: Subject;
  scope: string;
  turns: TurnChanges[];
  changes?: Changes;
}

function Scopes({ computer, subject, scope, turns, changes }: ScopesProps) {
  const isFollowed = Boolean(subject.agent) || turns.length > 0;
  const chosen = scope || (changes?.of === "uncommitted" || !isFollowed ? "uncommitted" : "");
  const worthOpening = (turn: TurnChanges) =>
    turn.file_count > 0 || turn.inexact || !turn.ended_at || turn.id === scope;
  return (
    <div class="select">
      <select
        aria-label="Which changes"
        value={chosen}
        onChange={({ currentTarget }) => go(changesHash(computer.key, subject.id, currentTarget.value))}
      >
        {isFollowed && <option value="">{subject.agent?.worktree ? "Since the fork point" : "All turns"}</option>}
        {turns
          .filter(worthOpening)
          .toReversed()
          .map(({ id, number, prompt }) => (
            <option key={id} value={id}>
              Turn {number}
              {prompt && `: ${prompt}`}
            </option>
          ))}
        <option value="uncommitted">Uncommitted changes, by anyone</option>
      </select>
      <ChevronsUpDown size={16} />
    </div>
  );
}
