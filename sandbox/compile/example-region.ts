// Parses the time zone and locale that an example asks for.
import { orUndefined } from "../../base/fallback.ts";
import type { Region } from "../protocol.ts";
import { EXAMPLE_REGION, regionKey } from "../region.ts";
import type { Example } from "./registered.ts";

/** Each region needs a worker of its own. */
const MAX_REGIONS = 8;

function parseTimeZone(name: string): string | undefined {
  const timeZone = orUndefined(() => new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions().timeZone);
  return timeZone && /^[A-Z]/.test(timeZone) ? timeZone : undefined; // Intl also takes "+09:00", which `TZ` doesn't.
}

// Boundary: plugin -> a worker's environment. Only names that Intl knows get there.
/** Returns the region, or a complaint that follows "Example 1 of TOOL". Adds to `used`, the plugin's regions so far. */
export function parseExampleRegion(example: Example, used: Set<string>): Region | string {
  const timeZone = example.timeZone === undefined ? EXAMPLE_REGION.timeZone : parseTimeZone(example.timeZone);
  if (!timeZone) return 'has a "timeZone" that is not the name of one. Write it like "Asia/Tokyo".';
  const locale = orUndefined(() => new Intl.Locale(example.locale ?? EXAMPLE_REGION.locale).baseName);
  if (!locale) return 'has a "locale" that is not a language tag. Write it like "de-DE".';
  const key = regionKey({ timeZone, locale });
  if (!used.has(key) && used.size === MAX_REGIONS)
    return `is past the limit of ${MAX_REGIONS} pairs of "timeZone" and "locale" in one plugin. Use fewer.`;
  used.add(key);
  return { timeZone, locale };
}
