import { RhoError } from "../../base/errors.ts";
import type { Region } from "../protocol.ts";
import { EXAMPLE_REGION, regionKey } from "../region.ts";
import type { Example } from "./registered.ts";

/** Each takes a worker of its own. */
const MAX_REGIONS = 8;

const invalid = (problem: string): RhoError => new RhoError("example_failed", { problem });

function parseTimeZone(name: string): string {
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions();
    if (/^[A-Z]/.test(timeZone)) return timeZone; // Intl also takes "+09:00", which `TZ` doesn't.
  } catch {
    // Refused below.
  }
  throw invalid('has a "timeZone" that is not the name of one. Write it like "Asia/Tokyo".');
}

function parseLocale(tag: string): string {
  try {
    return new Intl.Locale(tag).baseName;
  } catch {
    throw invalid('has a "locale" that is not a language tag. Write it like "de-DE".');
  }
}

/** The regions of one plugin's examples. */
export class ExampleRegions {
  readonly #seen = new Set<string>();

  // Boundary: plugin -> a worker's environment. Only names that Intl knows get there.
  /** Throws what is wrong with the example, as the rest of a sentence about it. */
  parse({ timeZone, locale }: Example): Region {
    const region = {
      timeZone: timeZone === undefined ? EXAMPLE_REGION.timeZone : parseTimeZone(timeZone),
      locale: locale === undefined ? EXAMPLE_REGION.locale : parseLocale(locale),
    };
    const key = regionKey(region);
    if (!this.#seen.has(key) && this.#seen.size === MAX_REGIONS)
      throw invalid(`is past the limit of ${MAX_REGIONS} pairs of "timeZone" and "locale" in one plugin. Use fewer.`);
    this.#seen.add(key);
    return region;
  }
}
