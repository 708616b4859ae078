// A region is the time zone and locale that `Date` and `Intl` use. V8 takes both from its process, so each region
// has its own workers.
import { existsSync } from "node:fs";
import { realPath } from "../base/paths.ts";
import type { Region } from "./protocol.ts";

export const SYSTEM_ZONE_FILE = "/etc/localtime";

/** An example runs in this region unless it names another, so that it gives the same result on every machine. */
export const EXAMPLE_REGION = { timeZone: "UTC", locale: "en-US" } as const satisfies Region;

function findSystemTimeZone(): string | undefined {
  if (!existsSync(SYSTEM_ZONE_FILE)) return "UTC";
  // The file is nearly always a link that holds the name. Asking Intl would add 20 ms to a command's start.
  const linked = /\/zoneinfo\/(?:posix\/|right\/)?(.+)$/.exec(realPath(SYSTEM_ZONE_FILE))?.[1];
  return linked ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/** Finds the region that Node would use. "Etc/UTC" and "C" are spelt as in EXAMPLE_REGION, to share its workers. */
export function findRegion({ TZ, LC_ALL, LC_MESSAGES, LANG }: NodeJS.ProcessEnv): Region {
  const timeZone = TZ ?? findSystemTimeZone();
  const locale = LC_ALL || LC_MESSAGES || LANG || "C"; // POSIX treats an empty variable as unset.
  return {
    timeZone: timeZone === "Etc/UTC" ? EXAMPLE_REGION.timeZone : timeZone,
    locale: /^(C|POSIX|en_US)(\.[\w-]+)?$/.test(locale) ? EXAMPLE_REGION.locale : locale,
  };
}

export const regionKey = ({ timeZone, locale }: Region): string => `${timeZone} ${locale}`;
