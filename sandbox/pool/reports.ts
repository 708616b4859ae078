import { tryParseJson } from "../../base/fallback.ts";
import { isObject } from "../../base/json.ts";
import { MAX } from "../limits.ts";
import type { End, LogLevel, Note } from "../protocol.ts";

// Boundary: plugin -> host. The plugin picks both the types and the sizes in what a worker reports.

const LEVELS: readonly LogLevel[] = ["debug", "info", "warn", "error"];
const MAX_READINGS = 200;

const text = (value: unknown, maxChars: number): string | undefined =>
  typeof value === "string" ? value.slice(0, maxChars) : undefined;

function fields(json: string): Record<string, unknown> {
  const untrusted = tryParseJson(json);
  return isObject(untrusted) ? untrusted : {};
}

export function parseNote(json: string): Note {
  const untrusted = fields(json);
  const line = text(untrusted.text, MAX.logLineChars) ?? "";
  if (untrusted.type === "progress") return { type: "progress", text: line };
  return { type: "log", level: LEVELS.find((level) => level === untrusted.level) ?? "info", text: line };
}

const isReading = (value: unknown): value is [number, number] =>
  Array.isArray(value) && value.length === 2 && value.every(Number.isFinite);

export function parseEnd(json: string): End {
  const { status, code, message, stack, clock } = fields(json);
  return {
    status: status === "ok" || status === "error" ? status : "crash",
    code: text(code, 64),
    message: text(message, MAX.errorChars),
    stack: text(stack, MAX.errorChars),
    clock: Array.isArray(clock) ? clock.slice(0, MAX_READINGS).filter(isReading) : [],
  };
}
