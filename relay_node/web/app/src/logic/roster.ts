// The order of the roster: by group and project, forks under their source, and first what needs the person.
import type { Agent } from "../protocol";
import { isDormant, isSourceOf, projectFolder, type Subject } from "./subjects";

export interface Row {
  subject: Subject;
  /** How many forks lie between it and the top of its family. */
  depth: number;
}

export interface Project {
  cwd: string;
  rows: Row[];
  /** Closed conversations beyond the newest few, which wait behind a button. */
  older: Row[];
}

export interface Group {
  name: string;
  rows: Row[];
}

const CLOSED_SHOWN = 3;

const needsPerson = ({ state, agent }: Subject): boolean =>
  ["needs_you", "failed", "out_of_quota", "cut_off"].includes(state) || agent?.identity_state === "flagged";

export function matches(subject: Subject, search: string): boolean {
  const { title, lastWords, cwd, sessionId, identity, agent } = subject;
  const text = [title, agent?.name, lastWords, cwd, sessionId, identity, agent?.group, agent?.agent_class]
    .join(" ")
    .toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word.replace(/^@/, "")));
}

export const groupNames = (agents: Agent[]): string[] =>
  [...new Set(agents.flatMap(({ group }) => group || []))].sort((first, second) => first.localeCompare(second));

/** By name, so that a group stays where the person last saw it. */
export function groupsOf(subjects: Subject[]): Group[] {
  return groupNames(subjects.flatMap(({ agent }) => agent ?? [])).map((name) => {
    const families = familiesOf(subjects.filter(({ agent }) => agent?.group === name));
    return { name, rows: families.sort(byUrgency).flatMap(({ rows }) => rows) };
  });
}

/** What is in no group. */
export function projectsOf(subjects: Subject[]): Project[] {
  const projects = new Map<string, Project>();
  const closedCounts = new Map<string, number>();
  for (const family of familiesOf(subjects.filter(({ agent }) => !agent?.group)).sort(byUrgency)) {
    const cwd = projectFolder(family.root.agent ?? family.root);
    const project = projects.get(cwd) ?? { cwd, rows: [], older: [] };
    projects.set(cwd, project);
    const dormant = isDormant(family.root) && family.rows.length === 1;
    if (dormant) closedCounts.set(cwd, (closedCounts.get(cwd) ?? 0) + 1);
    const hidden = dormant && (closedCounts.get(cwd) ?? 0) > CLOSED_SHOWN;
    (hidden ? project.older : project.rows).push(...family.rows);
  }
  return [...projects.values()];
}

interface Family {
  root: Subject;
  rows: Row[];
}

function familiesOf(subjects: Subject[]): Family[] {
  const forks = subjects.filter((subject) => subject.origin);
  const placed = new Set<Subject>();
  const descend = (subject: Subject, depth: number): Row[] => {
    if (placed.has(subject)) return [];
    placed.add(subject);
    const children = forks.filter((fork) => isSourceOf(subject, fork));
    return [{ subject, depth }, ...children.flatMap((child) => descend(child, depth + 1))];
  };
  const roots = subjects.filter((subject) => !subject.origin || !subjects.some((other) => isSourceOf(other, subject)));
  // The forks come last to catch a loop, which an agent that takes up another conversation can make.
  return [...roots, ...forks].map((root) => ({ root, rows: descend(root, 0) })).filter(({ rows }) => rows.length > 0);
}

function byUrgency(first: Family, second: Family): number {
  const most = ({ rows }: Family, score: (subject: Subject) => number) =>
    Math.max(...rows.map((row) => score(row.subject)));
  const urgency = (subject: Subject) => (needsPerson(subject) ? 2 : isDormant(subject) ? 0 : 1);
  const recency = (subject: Subject) => subject.updatedAt;
  return most(second, urgency) - most(first, urgency) || most(second, recency) - most(first, recency);
}
