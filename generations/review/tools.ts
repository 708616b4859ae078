// Compares the tools of two builds, and finds the schema changes that can break a caller.
import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../base/json.ts";
import { loadSemver } from "../../base/load-packages.cjs";
import type { Declaration } from "../../sandbox/build.ts";
import { unifiedDiff } from "./diff.ts";

export interface ToolChange {
  name: string;
  status: "added" | "removed" | "changed";
  /** The description that a model will read, if it is new or has changed. */
  description?: string;
  oldDescription?: string;
  /** The schema, if it is new or has changed. */
  parameters?: object;
  /** For a changed schema, a unified diff of it. */
  schemaDiff?: string;
  /** Whether the tool has its own page. It is set only for a new tool that has one, or if that has changed. */
  screen?: boolean;
  /** Ways in which a call that worked could now be refused or ignored. */
  breaking: string[];
}

type Schema = Record<string, unknown>;

const LOWER_BOUNDS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
const CONSTRAINTS = ["pattern", "format", "multipleOf", "uniqueItems"];

const toArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : value === undefined ? [] : [value]);
const getFields = (schema: Schema): Map<string, unknown> =>
  new Map(Object.entries(isObject(schema.properties) ? schema.properties : {}));

/** Splits `anyOf`, `oneOf`, `enum` and a list of types into schemas that each have at most one type or value. */
function listAlternatives(schema: Schema): Schema[] {
  const { anyOf, oneOf, enum: values, type, ...rest } = schema;
  if (Array.isArray(anyOf ?? oneOf))
    return toArray(anyOf ?? oneOf)
      .filter(isObject)
      .flatMap(listAlternatives);
  if (Array.isArray(values)) return values.map((value) => ({ ...rest, const: value }));
  return Array.isArray(type) ? type.map((one) => ({ ...rest, type: one })) : [schema];
}

function inferType({ type, const: value }: Schema): unknown {
  if (value === undefined) return type;
  if (value === null) return "null";
  return Number.isInteger(value) ? "integer" : Array.isArray(value) ? "array" : typeof value;
}

function accepts(wide: Schema, narrow: Schema): boolean {
  if ("const" in wide) return isDeepStrictEqual(wide.const, narrow.const);
  const type = inferType(narrow);
  return wide.type === undefined || wide.type === type || (wide.type === "number" && type === "integer");
}

function* findNarrowings(before: Schema, after: Schema, path: string): Generator<string> {
  const name = path ? `"${path}"` : "the input";
  const at = (key: string): string => (path ? `${path}.${key}` : key);
  for (const key of LOWER_BOUNDS) {
    if (Number(after[key] ?? -Infinity) > Number(before[key] ?? -Infinity))
      yield `${name} now has ${key} ${after[key]}`;
  }
  for (const key of UPPER_BOUNDS) {
    if (Number(after[key] ?? Infinity) < Number(before[key] ?? Infinity)) yield `${name} now has ${key} ${after[key]}`;
  }
  for (const key of CONSTRAINTS)
    if (after[key] && after[key] !== before[key]) yield `${name} now has ${key} ${after[key]}`;
  if (after.additionalProperties === false && before.additionalProperties !== false)
    yield `${name} takes no other fields now`;
  const [old, now] = [getFields(before), getFields(after)];
  const isRequired = (schema: Schema, key: unknown): boolean => {
    const field = getFields(schema).get(String(key));
    return toArray(schema.required).includes(key) && !(isObject(field) && "default" in field);
  };
  for (const key of toArray(after.required)) {
    if (isRequired(after, key) && !isRequired(before, key)) yield `"${at(String(key))}" is now required`;
  }
  for (const [key, field] of old) {
    if (now.has(key)) yield* breakingChanges(field, now.get(key), at(key));
    else yield `"${at(key)}" is gone`;
  }
  if (after.items !== undefined) yield* breakingChanges(before.items ?? {}, after.items, `${path}[]`);
}

/** Yields each way in which `after` refuses input that `before` accepted. It covers only the common keywords. */
export function* breakingChanges(before: unknown, after: unknown, path = ""): Generator<string> {
  if (!isObject(before) || !isObject(after) || isDeepStrictEqual(before, after)) return;
  const choices = listAlternatives(after);
  for (const old of listAlternatives(before)) {
    const found = choices
      .filter((choice) => accepts(choice, old))
      .map((choice) => [...findNarrowings(old, choice, path)]);
    const what = "const" in old ? JSON.stringify(old.const) : String(old.type ?? "any value");
    yield* found.sort((a, b) => a.length - b.length)[0] ?? [`"${path}" no longer takes ${what}`];
  }
}

export function diffTools(from: Declaration | undefined, to: Declaration | undefined): ToolChange[] {
  const byName = (plugin: Declaration | undefined) => new Map(plugin?.tools.map((tool) => [tool.name, tool]));
  const [old, now] = [byName(from), byName(to)];
  const pretty = (schema: object): string => `${JSON.stringify(schema, null, 2)}\n`;
  return [...new Set([...now.keys(), ...old.keys()])].flatMap((name): ToolChange[] => {
    const [was, is] = [old.get(name), now.get(name)];
    if (!is) return [{ name, status: "removed", breaking: ["the tool is gone"] }];
    if (!was) return [{ ...is, status: "added", breaking: [] }];
    if (isDeepStrictEqual(was, is)) return [];
    const words = was.description !== is.description && {
      description: is.description,
      oldDescription: was.description,
    };
    const shape = !isDeepStrictEqual(was.parameters, is.parameters) && {
      parameters: is.parameters,
      schemaDiff: unifiedDiff(pretty(was.parameters), pretty(is.parameters), 2),
    };
    return [
      {
        name,
        status: "changed",
        ...words,
        ...shape,
        ...(was.screen !== is.screen && { screen: is.screen ?? false }),
        breaking: [...new Set(breakingChanges(was.parameters, is.parameters))],
      },
    ];
  });
}

/** What is wrong with the new version number, if anything is. */
export function versionWarning(from: string, to: string, tools: ToolChange[]): string | undefined {
  const { inc, lt, lte, major } = loadSemver();
  const [broken] = tools.filter(({ breaking }) => breaking.length > 0);
  const due = inc(from, !broken ? "patch" : major(from) > 0 ? "major" : "minor");
  const why = broken
    ? `This change can break callers of ${broken.name} (${broken.breaking[0]}), so the version should be ${due}.`
    : `The version should be ${due} or higher.`;
  if (lte(to, from)) return `The version didn't rise: it was ${from}, and is ${to}. ${why}`;
  return broken && due && lt(to.replace(/-.*/, ""), due)
    ? `The version ${to} understates the change. ${why}`
    : undefined;
}
