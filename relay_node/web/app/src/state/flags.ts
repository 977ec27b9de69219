// Small choices that this device remembers, such as a folded group.
import { type Signal, signal } from "@preact/signals";
import { keysUnder, load, save, saveIfRoom } from "./storage";

const flags = new Map<string, Signal<boolean>>();

export function useFlag(computer: string, name: string): [boolean, (on: boolean) => void] {
  const key = `flag:${computer}/${name}`;
  const flag = flags.get(key) ?? signal(load<boolean>(key) ?? false);
  flags.set(key, flag);
  const set = (on: boolean) => {
    flag.value = on;
    saveIfRoom(key, on || undefined);
  };
  return [flag.value, set];
}

export function dropFlags(computer: string): void {
  for (const key of keysUnder(`flag:${computer}/`)) save(key, undefined);
}
