/** The choices that differ from what would hold anyway. The computer decides the rest. */
export function changesOf<T extends object>(chosen: Partial<T>, standing: T): Partial<T> {
  const differs = ([key, value]: [string, unknown]) =>
    value !== undefined && JSON.stringify(value) !== JSON.stringify(standing[key as keyof T]);
  return Object.fromEntries(Object.entries(chosen).filter(differs)) as Partial<T>;
}

export const toggled = <T>(ticked: T[], item: T): T[] =>
  ticked.includes(item) ? ticked.filter((each) => each !== item) : [...ticked, item];
