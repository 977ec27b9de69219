import { BellOff, Share2, SquareTerminal } from "lucide-preact";
import { isMail } from "../../logic/authors";
import { isDormant, projectFolder, type Subject } from "../../logic/subjects";
import { age, folderName, harnessLabel, moment, withoutMarks } from "../../logic/words";
import type { Hit, Subagent } from "../../protocol";
import type { Computer } from "../../state/computer";
import { now } from "../../state/device";
import * as later from "../later";
import { IdentityLabel, StateLabel } from "../parts/Status";

const SUBAGENTS_SHOWN = 3;

interface Props {
  computer: Computer;
  subject: Subject;
  /** Whether it sits under its source. */
  nested: boolean;
  /** Whether it is listed under another computer than its own. */
  guest?: boolean;
  hit?: Hit;
}

export function RowText({ computer, subject, nested, guest, hit }: Props) {
  const { id, agent, live, origin, identity } = subject;
  const background = (agent ?? live)?.background?.length;
  const hasMail =
    Boolean(agent?.mail_waiting) ||
    computer.approvals.value.some((approval) => approval.agent_id === id && isMail(approval));
  return (
    <>
      <span class="row-title">
        <strong dir="auto">{subject.title}</strong>
        {live && <SquareTerminal class="live" size={15} role="img" aria-label="Shared" />}
        {computer.muted.value.includes(id) && <BellOff size={13} role="img" aria-label="Muted" />}
        {computer.fleet.isShared(id) && <Share2 size={13} role="img" aria-label="Shared in Agent Relay" />}
        {identity && computer.usesIdentities.value && <Identity identity={identity} />}
        <time>{age(subject.updatedAt, now.value)}</time>
      </span>
      {hit?.match && <later.HitSentence match={hit.match} branch={hit.branch} />}
      {subject.lastWords && !hit?.match && (
        <span class="last-words" dir="auto">
          {withoutMarks(subject.lastWords)}
        </span>
      )}
      <span class="row-facts">
        <StateLabel state={subject.state} awaited={subject.awaited} />
        {Boolean(background) && <span>{background} in the background</span>}
        {agent?.goes_on_at && <span class="caution">Goes on {moment(agent.goes_on_at)}</span>}
        {hasMail && <span class="caution">Mail waits</span>}
        {agent?.worktree?.merge_waiting && <span class="caution">Merge pending</span>}
        {agent?.worktree?.merge_problem && <span class="caution invalid">Merge failed</span>}
        {agent && <IdentityLabel agent={agent} />}
        <span>{harnessLabel(subject.cli)}</span>
        {(live || !(agent || isDormant(subject))) && <span>Terminal</span>}
        {subject.folderMissing && <span class="caution">Folder gone</span>}
        {guest ? (
          <span>
            On {computer.name}
            {!computer.online.value && ", offline"}
          </span>
        ) : (
          agent?.worktree && <span>Isolated</span>
        )}
        {agent?.agent_class && <span>{agent.agent_class}</span>}
        {agent?.group && <span>{folderName(projectFolder(agent))}</span>}
        {origin && (
          <span class={nested ? "unseen" : undefined}>
            {origin.retold ? "Retold from" : "Fork of"} {computer.titleOf(origin)}
            {origin.node && ` on ${origin.node}`}
          </span>
        )}
      </span>
      <Subagents subagents={subject.subagents ?? []} />
    </>
  );
}

/** It gives way to the name in its middle, since the project and number at its end tell agents apart. */
function Identity({ identity }: { identity: string }) {
  const end = Math.max(0, identity.search(/[^-]+-[^-]+$/));
  return (
    <span class="identity" title={identity}>
      <span>{identity.slice(0, end)}</span>
      {identity.slice(end)}
    </span>
  );
}

function Subagents({ subagents }: { subagents: Subagent[] }) {
  if (subagents.length === 0) return null;
  const shown = subagents.toSorted((first, second) => +second.working - +first.working).slice(0, SUBAGENTS_SHOWN);
  return (
    <span class="subagents">
      {shown.map(({ identity, task, working }) => (
        <span key={identity} class={working ? "status working" : "status closed"} title={identity}>
          <span class="unseen">{working ? "Working" : "Finished"} sub-agent:</span>
          <span dir="auto">{task || identity}</span>
        </span>
      ))}
      {subagents.length > shown.length && <span>and {subagents.length - shown.length} more</span>}
    </span>
  );
}
