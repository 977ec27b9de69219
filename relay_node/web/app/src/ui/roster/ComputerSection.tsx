import { Folder, GitFork, Laptop } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { groupsOf, matches, type Project, projectsOf } from "../../logic/roster";
import { isDormant, isSourceOf } from "../../logic/subjects";
import { folderName } from "../../logic/words";
import type { Conversation } from "../../protocol";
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

export function ComputerSection({ computer, search }: { computer: Computer; search: string }) {
  const { ids: foundIds, error, searchAgain } = useSearch(computer, search);
  // What can only be read is not in the way, but a search finds it.
  const listed = subjectsToList(computer).filter((subject) => search || !(subject.folderMissing && isDormant(subject)));
  const hits = listed.filter((subject) => matches(subject, search) || foundIds?.includes(subject.id));
  const subjects = listed.filter((subject) => hits.includes(subject) || hits.some((hit) => isSourceOf(hit, subject)));
  const projects = projectsOf(subjects);
  const searched = !computer.owned.value || foundIds;
  const nothing = !search ? nothingYet(computer) : searched ? "Nothing matches." : !error && "Searching…";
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
      {groupsOf(subjects).map((group) => (
        <GroupCard key={group.name} computer={computer} group={group} searching={search !== ""} />
      ))}
      {projects.map((project) => (
        <ProjectCard
          key={project.cwd}
          computer={computer}
          project={project}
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

/** The roster holds only the newest conversations, so the computer is asked about the rest. */
function useSearch(computer: Computer, search: string) {
  const [found, setFound] = useState<{ search: string; ids?: string[]; error?: unknown }>();
  const [round, setRound] = useState(0);
  const able = computer.commandable.value;
  const listed = computer.conversations.value.map(({ id }) => id).sort();
  useEffect(() => {
    if (!search) computer.keepFound([]);
    if (!search || !able) return undefined;
    let current = true;
    const show = (matches: Conversation[]) => {
      computer.keepFound(matches);
      setFound({ search, ids: matches.map(({ id }) => id) });
    };
    const ask = () =>
      computer.search(search).then(
        (matches) => current && show(matches),
        (error: unknown) => current && setFound({ search, error }),
      );
    const timer = setTimeout(ask, TYPING_PAUSE_MS);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [computer, search, able, listed.join(), round]);
  return { ...(found?.search === search ? found : {}), searchAgain: () => setRound(round + 1) };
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
