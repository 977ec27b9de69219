import { RefreshCw, ShieldCheck } from "lucide-preact";
import { fleetHash } from "../../logic/routes";
import { revealed } from "../../logic/untrusted";
import { count, moment } from "../../logic/words";
import type { Evidence, Finding } from "../../protocol";
import { useAnswer } from "../../state/answers";
import type { Computer } from "../../state/computer";
import { openSheet } from "../../state/navigation";
import { Callout, Sentence } from "../parts/Callout";
import { Empty } from "../parts/Empty";
import { IconButton } from "../parts/IconButton";
import { TopBar } from "../parts/TopBar";
import { Waiting } from "../parts/Waiting";
import { AcceptSheet, FoldSheet } from "./SettleSheets";

const KINDS = { phantom: "No session", two_identities: "Two identities" };
const PLACES = { feed: "Post", fleet_feed: "File", commit: "Commit", worktree: "Worktree" };

export function LintScreen({ computer }: { computer: Computer }) {
  const { result: lint, error, askAgain } = useAnswer(computer, "identity.lint", {});
  return (
    <>
      <TopBar title="Identities" subtitle={computer.name} parent={fleetHash("feed", computer.key)}>
        <IconButton icon={RefreshCw} label="Check again" onClick={askAgain} />
      </TopBar>
      <section class="scroller grouped" aria-label="Findings" tabIndex={0}>
        <div class="settings">
          {!lint && (
            <Waiting computer={computer} error={error}>
              Reading the feed, commits and worktrees…
            </Waiting>
          )}
          {lint?.warnings.map(({ message }) => (
            <Callout key={message} tone="warning">
              <Sentence text={computer.shortPath(message)} />
            </Callout>
          ))}
          {lint?.findings.length === 0 && (
            <Empty icon={ShieldCheck} title="Every author had a session">
              Checked {count(lint.checked, "write")} in the feed, commits and worktree names.
            </Empty>
          )}
          {lint?.findings.map((finding) => (
            <FindingCard
              key={finding.kind + finding.identity}
              computer={computer}
              finding={finding}
              onSettled={askAgain}
            />
          ))}
        </div>
      </section>
    </>
  );
}

function FindingCard(props: { computer: Computer; finding: Finding; onSettled(): void }) {
  const { computer, finding } = props;
  const { kind, identity, message, evidence } = finding;
  const inUse = computer.subjects.value.some((subject) => subject.identity === identity);
  return (
    <article class="card finding" aria-label={identity}>
      <header>
        <h2>{revealed(identity)}</h2>
        <span class="tag bad">{KINDS[kind]}</span>
      </header>
      <p>
        <Sentence text={message} />
      </p>
      <ul class="panel" aria-label="Evidence">
        {evidence.map((each) => (
          <EvidenceLine key={each} computer={computer} evidence={each} />
        ))}
      </ul>
      {finding.count > evidence.length && <p class="hint">And {finding.count - evidence.length} before those.</p>}
      <div class="buttons">
        {!inUse && (
          <button type="button" class="button" onClick={() => openSheet(<AcceptSheet {...props} />)}>
            Accept and retire
          </button>
        )}
        <button type="button" class="button tinted" onClick={() => openSheet(<FoldSheet {...props} />)}>
          Fold back
        </button>
      </div>
    </article>
  );
}

function EvidenceLine({ computer, evidence: { kind, place, at, text } }: { computer: Computer; evidence: Evidence }) {
  return (
    <li class="line">
      <span>
        <span dir="auto">{text}</span>
        <small>
          {PLACES[kind]} {computer.shortPath(place)} · {moment(at)}
        </small>
      </span>
    </li>
  );
}
