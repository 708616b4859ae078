import { tryParseJson } from "../../base/fallback.ts";
import { isObject } from "../../base/json.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import { MAX } from "../limits.ts";
import { type ClockReading, type End, type LogLevel, MAX_CLOCK_READINGS, type Note } from "../protocol.ts";

// Boundary: plugin -> host. Parses a worker's log lines and end reports, checking each type and cutting long text.

const LEVELS: readonly LogLevel[] = ["debug", "info", "warn", "error"];

const clipString = (value: unknown, maxChars: number): string | undefined =>
  typeof value === "string" ? value.slice(0, maxChars) : undefined;

/**
 * The guest has already cut long text, perhaps inside a secret, whose start no later redaction would recognize. So such
 * text is redacted as a stream that never ends, which drops whatever could be that start.
 */
function clipMessage(value: unknown, maxChars: number, getRedactor: () => Redactor): string | undefined {
  const text = clipString(value, maxChars);
  if (text?.length !== maxChars) return text;
  return getRedactor().startStream().push(Buffer.from(text)).toString();
}

function parseObject(json: string): Record<string, unknown> {
  const untrusted = tryParseJson(json);
  return isObject(untrusted) ? untrusted : {};
}

export function parseNote(json: string, getRedactor: () => Redactor): Note {
  const untrusted = parseObject(json);
  const line = clipMessage(untrusted.text, MAX.logLineChars, getRedactor) ?? "";
  if (untrusted.type === "progress") return { type: "progress", text: line };
  return { type: "log", level: LEVELS.find((level) => level === untrusted.level) ?? "info", text: line };
}

const isReading = (value: unknown): value is ClockReading =>
  Array.isArray(value) && value.length === 2 && value.every(Number.isFinite);

export function parseEnd(json: string, getRedactor: () => Redactor): End {
  const { status, code, message, stack, clock, staleInMs } = parseObject(json);
  return {
    status: status === "ok" || status === "error" ? status : "crash",
    code: clipString(code, 64),
    message: clipMessage(message, MAX.errorChars, getRedactor),
    stack: clipString(stack, MAX.errorChars),
    clock: Array.isArray(clock) ? clock.slice(0, MAX_CLOCK_READINGS).filter(isReading) : [],
    staleInMs: typeof staleInMs === "number" ? Math.min(staleInMs, MAX.timeoutMs) : undefined,
  };
}
