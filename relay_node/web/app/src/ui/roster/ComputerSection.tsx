import { Folder, GitFork, Laptop } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { groupsOf, matches, type Project, projectsOf } from "../../logic/roster";
import { isDormant, isSourceOf } from "../../logic/subjects";
import { folderName } from "../../logic/words";
import type { Hit, Search } from "../../protocol";
import { hasCode } from "../../protocol/errors";
import type { Computer } from "../../state/computer";
import { subjectsToList } from "../../state/computers";
import { openSheet } from "../../state/navigation";
import * as later from "../later";
import { Failure } from "../parts/Failure";
import { LinkStatus } from "../parts/Status";
import { GroupCard } from "./GroupCard";
import { RestartOffer } from "./RestartOffer";
import { RosterRow } from "./RosterRow";
import { SharingOffer } from "./SharingOffer";
import { Unpaired } from "./Unpaired";

const TYPING_PAUSE_MS = 250;
const INDEXING_PAUSE_MS = 1500;
const HITS_SHOWN = 50;

export function ComputerSection({ computer, search }: { computer: Computer; search: string }) {
  const { ids: foundIds, index, error, searchAgain } = useSearch(computer, search);
  // What can only be read is not in the way, but a search finds it.
  const listed = subjectsToList(computer).filter((subject) => search || !(subject.folderMissing && isDormant(subject)));
  const hits = listed.filter(
    (subject) => matches(subject, search) || foundIds?.some((id) => id === subject.id || id === subject.sessionId),
  );
  const subjects = listed.filter((subject) => hits.includes(subject) || hits.some((hit) => isSourceOf(hit, subject)));
  const projects = projectsOf(subjects);
  const searched = !computer.owned.value || foundIds;
  const nothing = !search
    ? nothingYet(computer)
    : searched
      ? `Nothing matches${index && index.done < index.total ? " so far" : ""}.`
      : !error && "Searching…";
  const remark =
    search && !computer.online.value
      ? `${computer.name} is offline, so only what was last seen of it was searched.`
      : subjects.length === 0 && nothing;
  return (
    <section class={computer.online.value ? "computer" : "computer away"} aria-label={computer.name}>
      <header>
        <Laptop size={17} />
        <h2>{computer.name}</h2>
        {!computer.owned.value && <span class="tag">View only</span>}
        <LinkStatus computer={computer} />
      </header>
      <Unpaired computer={computer} />
      {!search && <RestartOffer computer={computer} />}
      {!search && <SharingOffer computer={computer} />}
      {index !== undefined && <later.IndexNote index={index} />}
      {groupsOf(subjects).map((group) => (
        <GroupCard key={group.name} computer={computer} group={group} searching={search !== ""} />
      ))}
      {projects.map((project) => (
        <ProjectCard
          key={project.cwd}
          computer={computer}
          project={search ? { ...project, rows: [...project.rows, ...project.older], older: [] } : project}
          ambiguous={projects.some((other) => other !== project && folderName(other.cwd) === folderName(project.cwd))}
        />
      ))}
      {remark && !computer.shutOut.value && <p class="card nothing">{remark}</p>}
      {computer.online.value && <Failure error={error} onRetry={searchAgain} />}
      {search && computer.commandable.value && (
        <button
          type="button"
          class="button quiet by-name"
          onClick={() => openSheet(<later.ForkSheet computer={computer} source={search} />)}
        >
          <GitFork size={16} />
          <span>Fork “{search}” by name or id</span>
        </button>
      )}
    </section>
  );
}

function nothingYet(computer: Computer): string {
  return computer.owned.value
    ? "No agents yet. Start one with +, or talk to a coding agent in a terminal there and it shows up here."
    : "No agents yet.";
}

/** The roster holds only the newest conversations and their last words, so the computer is asked about the rest. */
function useSearch(computer: Computer, search: string) {
  const [found, setFound] = useState<{ search: string; ids?: string[]; index?: Search["index"]; error?: unknown }>();
  const [round, setRound] = useState(0);
  const able = computer.commandable.value;
  const listed = computer.conversations.value.map(({ id }) => id).sort();
  useEffect(() => {
    computer.hits.value = [];
  }, [computer, search]);
  useEffect(() => {
    if (!search) computer.keepFound([]);
    if (!search || !able) return undefined;
    let current = true;
    const show = ({ hits, index }: Awaited<ReturnType<typeof find>>) => {
      computer.keepFound(hits.flatMap((hit) => (hit.agent_id ? [] : (hit.conversation ?? []))));
      computer.hits.value = hits;
      setFound({ search, ids: hits.map(({ source }) => source), index });
      if (index && !index.problem && index.done < index.total) timer = setTimeout(ask, INDEXING_PAUSE_MS);
    };
    const ask = () =>
      find(computer, search).then(
        (answer) => current && show(answer),
        (error: unknown) => current && setFound({ search, error }),
      );
    let timer = setTimeout(ask, TYPING_PAUSE_MS);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [computer, search, able, listed.join(), round]);
  return { ...(found?.search === search ? found : {}), searchAgain: () => setRound(round + 1) };
}

async function find(computer: Computer, words: string): Promise<Partial<Search> & { hits: Hit[] }> {
  try {
    return await computer.link.call("conversation.search", { words, limit: HITS_SHOWN, wait: 0.5 });
  } catch (error) {
    if (!hasCode(error, "method_not_found")) throw error;
    const plain = { branch: null, title: "", agent_id: null, match: null };
    return { hits: (await computer.search(words)).map((each) => ({ ...plain, source: each.id, conversation: each })) };
  }
}

interface ProjectProps {
  computer: Computer;
  project: Project;
  /** Whether another project's folder has the same name. */
  ambiguous: boolean;
}

function ProjectCard({ computer, project: { cwd, rows, older }, ambiguous }: ProjectProps) {
  const path = computer.shortPath(cwd);
  const [all, setAll] = useState(false);
  return (
    <div class="project">
      <h3 title={path}>
        <Folder size={14} />
        <span>{ambiguous ? path : folderName(path)}</span>
      </h3>
      <ul class="card">
        {[...rows, ...(all ? older : [])].map((row) => (
          <RosterRow key={row.subject.id} computer={computer} {...row} />
        ))}
        {older.length > 0 && (
          <li>
            <button type="button" class="button quiet wide" aria-expanded={all} onClick={() => setAll(!all)}>
              {all ? "Show fewer" : `Show ${older.length} older`}
            </button>
          </li>
        )}
      </ul>
    </div>
  );
}
