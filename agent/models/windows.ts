import type { Window } from "./price.ts";

/** The last moment that a Date can hold. */
const MAX_TIME_MS = 8.64e15;

// Boundary: server -> budget and screen. Only numbers are read, so the server can't inject text.
/** Reads a ChatGPT subscription's allowances from the headers of a response. */
export function parseWindows(headers: Record<string, string>): Window[] {
  return ["primary", "secondary"].flatMap((name) => {
    const figure = (field: string): number | null => {
      const value = Number(headers[`x-codex-${name}-${field}`]?.trim() || Number.NaN);
      return Number.isFinite(value) && value >= 0 ? value : null;
    };
    const usedPercent = figure("used-percent");
    const [at, after] = [figure("reset-at"), figure("reset-after-seconds")];
    const time = at === null ? (after === null ? null : Date.now() + after * 1000) : at * 1000;
    const resetsAt = time !== null && time < MAX_TIME_MS ? time : null;
    return usedPercent === null ? [] : [{ name, usedPercent, minutes: figure("window-minutes"), resetsAt }];
  });
}
