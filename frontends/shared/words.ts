// Wording that the terminal and the console's page share.

import type { RollbackPlan } from "../../app/service/generations.ts";
import type { Change } from "../../app/service/proposals.ts";
import { clip, count } from "../../base/text.ts";

export const versions = ({ from, to }: Pick<Change, "from" | "to">): string =>
  from === null ? `${to}, new` : to === null ? `${from}, removed` : `${from} → ${to}`;

/** Warns that a rollback brings back a version that crashed. */
export const describeCrashed = ({ to, crashed }: RollbackPlan["changes"][number]): string =>
  `${to} was reverted for crashing${crashed?.error ? `: ${clip(crashed.error, 200)}` : ""}`;

const twoDigits = (value: number): string => String(value).padStart(2, "0");

/** Formats a time as `2026-12-25 09:30:00`, in the machine's time zone. */
export function dateTime(time: number): string {
  const date = new Date(time);
  const day = [date.getFullYear(), date.getMonth() + 1, date.getDate()].map(twoDigits).join("-");
  return `${day} ${date.toTimeString().slice(0, 8)}`;
}

export const size = (bytes: number): string =>
  bytes >= 2 ** 20
    ? `${(bytes / 2 ** 20).toFixed(1)} MB`
    : bytes >= 1024
      ? `${Math.round(bytes / 1024)} KB`
      : count(bytes, "byte");
