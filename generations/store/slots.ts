import { tryParseJson } from "../../base/fallback.ts";
import { isObject } from "../../base/json.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import { EMPTY_SLOT, type Placement, type Slot } from "../lifecycle/state.ts";

// Boundary: disk -> host. A slot says which build runs and which tools are gated, so a malformed one is never used.

type Test = (value: unknown) => boolean;

const text: Test = (value) => typeof value === "string";
const integer: Test = Number.isInteger;
const optional =
  (test: Test): Test =>
  (value) =>
    value === undefined || test(value);
const arrayOf =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && value.every(test);

function shape(fields: Record<string, Test>): Test {
  const tests = Object.entries(fields);
  return (value) => isObject(value) && tests.every(([name, test]) => test(value[name]));
}

const build = shape({ id: text, version: text, sourceHash: text, tools: arrayOf(text), gated: arrayOf(text) });
const health = shape({ state: (state) => state === "probation" || state === "proven", crashes: integer });
const slot = shape({
  build: optional(build),
  origin: integer,
  health,
  earlier: arrayOf(shape({ build, origin: integer, health })),
  holds: arrayOf(shape({ why: text })),
  lostGates: arrayOf(text),
  suspended: optional(shape({ cause: text, reason: text, savedCopy: optional(integer) })),
  disabled: optional((value) => value === true),
  proposed: optional(shape({ build: optional(build) })),
});

function parse<T>(json: string, test: Test): T | undefined {
  const untrusted = tryParseJson(json);
  return test(untrusted) ? (untrusted as T) : undefined;
}

export const parseSlot = (json: string): Slot | undefined => parse(json, slot);

/** Redacts reasons and notes, since they quote a crash, a person or a model, and so may hold a secret. */
export const serializeSlot = (value: Slot, redactor: Redactor): string =>
  JSON.stringify(value, (key, field) => ((key === "reason" || key === "note") && field ? redactor.text(field) : field));

export interface PlacementRow {
  origin: number;
  build: string | null;
}

/**
 * Makes a substitute for a slot that can't be read. The history gives its build, so that gated tools still ask a person
 * and a rollback still works. Whether the plugin was paused is unknown, so it is paused to be safe.
 */
export function recoverSlotFromHistory(placed: PlacementRow | undefined): Slot {
  const ref = parse<Placement["build"]>(placed?.build ?? "", build);
  const reason = "rho's record of it was damaged. `rho enable NAME` turns it on again.";
  return { ...EMPTY_SLOT, origin: placed?.origin ?? 0, build: ref, suspended: ref && { cause: "damaged", reason } };
}
