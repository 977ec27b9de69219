// The agents that are ticked on the roster.
import { computed, signal } from "@preact/signals";
import { toggled } from "../logic/changes";
import { computers } from "./computers";
import { type Member, membersOf } from "./members";

/** Undefined unless the person is selecting. */
const ids = signal<string[] | undefined>(undefined);

export const selecting = computed(() => ids.value !== undefined);

export const selected = computed<Member[]>(() =>
  computers.value
    .flatMap((computer) => membersOf(computer, computer.agents.value))
    .filter(({ agent }) => isSelected(agent.id)),
);

export const isSelected = (id: string): boolean => ids.value?.includes(id) ?? false;

export function select(members: Member[]): void {
  ids.value = members.map(({ agent }) => agent.id);
}

export function toggleSelected(id: string): void {
  ids.value = toggled(ids.value ?? [], id);
}

export function stopSelecting(): void {
  ids.value = undefined;
}
