import { tryParseJson } from "../../base/fallback.ts";
import { isObject } from "../../base/json.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import { EMPTY_SLOT, type Placement, type Slot } from "../lifecycle/state.ts";

// Boundary: disk -> host. A slot says which build runs and which tools are gated, so one that is not whole is not used.

type Test = (value: unknown) => boolean;

const text: Test = (value) => typeof value === "string";
const whole: Test = Number.isInteger;
const optional =
  (test: Test): Test =>
  (value) =>
    value === undefined || test(value);
const listOf =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && value.every(test);

function shape(fields: Record<string, Test>): Test {
  const tests = Object.entries(fields);
  return (value) => isObject(value) && tests.every(([name, test]) => test(value[name]));
}

const build = shape({ id: text, version: text, sourceHash: text, tools: listOf(text), gated: listOf(text) });
const health = shape({ state: (state) => state === "probation" || state === "proven", crashes: whole });
const slot = shape({
  build: optional(build),
  origin: whole,
  health,
  earlier: listOf(shape({ build, origin: whole, health })),
  holds: listOf(shape({ why: text })),
  lostGates: listOf(text),
  suspended: optional(shape({ cause: text, reason: text, savedCopy: optional(whole) })),
  disabled: optional((value) => value === true),
  proposed: optional(shape({ build: optional(build) })),
});

function parse<T>(json: string, test: Test): T | undefined {
  const untrusted = tryParseJson(json);
  return test(untrusted) ? (untrusted as T) : undefined;
}

export const parseSlot = (json: string): Slot | undefined => parse(json, slot);

/** A reason can quote a crash or a person, and a note is a model's, so each may hold a secret. */
export const serializeSlot = (value: Slot, redactor: Redactor): string =>
  JSON.stringify(value, (key, field) => ((key === "reason" || key === "note") && field ? redactor.text(field) : field));

export interface PlacementRow {
  origin: number;
  build: string | null;
}

/**
 * Stands in for a slot that can't be read. The history knows its build, which keeps its gates shut and lets a rollback
 * find it. Nothing knows whether it was paused, so it is.
 */
export function recoveredSlot(placed: PlacementRow | undefined): Slot {
  const ref = parse<Placement["build"]>(placed?.build ?? "", build);
  const reason = "rho's record of it was damaged. `rho enable NAME` turns it on again.";
  return { ...EMPTY_SLOT, origin: placed?.origin ?? 0, build: ref, suspended: ref && { cause: "damaged", reason } };
}
