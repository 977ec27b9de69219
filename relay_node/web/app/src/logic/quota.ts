import type { Quota, QuotaWindow } from "../protocol";
import { moment } from "./words";

export const percentLeft = ({ used_percent: used }: QuotaWindow): number | undefined =>
  used === null ? undefined : Math.max(0, Math.round(100 - used));

export function windowWords(window: QuotaWindow): string {
  const left = percentLeft(window);
  const amount = left === undefined ? "within its limit" : left === 0 ? "used up" : `${left}% left`;
  return window.resets_at ? `${amount}, resets ${moment(window.resets_at)}` : amount;
}

/** The fullest of a harness's limits that is still running at `now`. */
export const tightest = (quotas: Quota[], cli: string, now: number): QuotaWindow | undefined =>
  quotas.find((quota) => quota.cli === cli)?.windows.find(({ resets_at }) => (resets_at ?? now) >= now);
