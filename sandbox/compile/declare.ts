import semver from "semver";
import { Check, Meta } from "typebox/schema";
import { formatBytes } from "../../base/bytes.ts";
import { isObject, type Json } from "../../base/json.ts";
import { listMismatches } from "../../base/validate.ts";
import type { Bundle, Declaration } from "../build.ts";
import { sortUnique } from "../effects/permission.ts";
import { TOOL_NAME } from "../effects/tools/tools.ts";
import { DEFAULT_LIMITS, MAX } from "../limits.ts";
import { parsePermissions } from "../permissions.ts";
import { createPlaceFinder, type Place } from "../place.ts";
import { BUNDLE_FILE } from "../protocol.ts";
import { CompileError, type Fault, throwIfAny } from "./problem.ts";
import { isOwnSource } from "./project/import-map.ts";
import { Registered } from "./registered.ts";
import { findEntryFile, findWord, type Snapshot } from "./snapshot.ts";

// Boundary: plugin -> host. What `setup` registered is untrusted data until this file has validated it.

const MAX_SCHEMA_CHARS = 64_000;

/**
 * The meta-schema of draft 7, which TypeBox writes. URI formats are dropped, so that the host runs no regular
 * expression on a plugin's text.
 */
const JSON_SCHEMA: object = JSON.parse(JSON.stringify(Meta["http://json-schema.org/draft-07/schema#"]), (key, value) =>
  key === "format" && /^uri/.test(value) ? undefined : value,
);

/** Finds the line to report: the first that contains `word`, at or after the place in `stack`. */
export type Locate = (hint: { stack?: string; word?: string }) => Place;

export function createLocator(snapshot: Snapshot, bundled: Bundle): Locate {
  const findPlace = createPlaceFinder(bundled);
  return ({ stack, word }) => {
    const { file, line } = findPlace(stack) ?? { file: findEntryFile(snapshot), line: 1 };
    return findWord(snapshot.sources, file, word, line);
  };
}

const invalid = (message: string, place: Place): Fault => ({ code: "invalid_declaration", message, ...place });

function* findToolFaults({ tools, gates }: Registered, locate: Locate): Generator<Fault> {
  for (const [index, { name, parameters, examples, examplesFault, stack }] of tools.entries()) {
    const place = locate({ stack });
    if (!TOOL_NAME.test(name))
      yield invalid(`The tool name "${name}" must match [a-z][a-z0-9_]{0,63}. Rename it.`, place);
    if (tools.findIndex((tool) => tool.name === name) < index) {
      yield { code: "name_taken", message: `The tool "${name}" is registered twice. Rename one.`, ...place };
    }
    if (parameters.type !== "object") {
      yield invalid(`The parameters of "${name}" must describe an object. Use Type.Object({ ... }).`, place);
    }
    if (JSON.stringify(parameters).length > MAX_SCHEMA_CHARS) {
      yield invalid(`The schema of "${name}" is over ${MAX_SCHEMA_CHARS} characters. Simplify it.`, place);
    } else if (!Check(JSON_SCHEMA, parameters)) {
      // A model's provider refuses a whole request for one tool's bad schema.
      const [phrase] = listMismatches(JSON_SCHEMA, parameters, "the schema");
      const problem = `The parameters of "${name}" are not valid JSON Schema: ${phrase}.`;
      yield invalid(`${problem} Correct that, or build them with Type.`, locate({ stack, word: "parameters" }));
    }
    if (!examples?.length && !examplesFault) {
      const message = `The tool "${name}" has no example. Add examples: [{ input: { ... }, output: ... }].`;
      yield { code: "missing_example", message, ...place };
    }
  }
  for (const { examplesFault, stack } of [...tools, ...gates]) {
    if (examplesFault) yield invalid(examplesFault, locate({ stack, word: "examples" }));
  }
  for (const { tools: gated, examples = [], stack } of gates) {
    for (const { tool } of examples.filter(({ tool }) => !gated.includes(tool))) {
      const problem = `An example of the gate on ${gated.join(", ")} names "${tool}", for which the gate would never run.`;
      yield invalid(`${problem} Add that tool to the gate's list, or correct the example.`, locate({ stack }));
    }
    if (gated.length > 0 && gated.every((name) => TOOL_NAME.test(name))) continue;
    yield invalid('A gate must list the names of the tools that it gates, like ["bash"].', locate({ stack }));
  }
}

/** Refuses the plugin's own timers that loading left waiting. Those of a package or the project are let be. */
function* findTimerFaults({ pendingTimers }: Registered, plugin: string, locate: Locate): Generator<Fault> {
  for (const { repeats, stack } of pendingTimers) {
    const caller = stack
      .split("\n")
      .find((line) => line.startsWith("    at ") && !/rho:(core|timers)|new Promise/.test(line));
    const place = caller?.includes(BUNDLE_FILE) ? locate({ stack: caller }) : undefined;
    if (!place || !isOwnSource(plugin, place.file)) continue;
    const message = repeats
      ? "Nothing runs between calls, so this setInterval would never fire. Do the work in run: keep the time of the last round in call.storage, and compare it with Date.now()."
      : "Nothing runs between calls, so this timer wouldn't fire on time. Await it or clear it before setup ends, or start it in run and await it there.";
    yield { code: "pending_timer", message, ...place };
  }
}

/** Turns a message such as `"tools[0].name" must be...` into that tool's stack and the word to find near it. */
function toLocationHint(phrase: string, untrusted: Json): Parameters<Locate>[0] {
  const [, list = "", index] = /^"(tools|gates|subscriptions)\[(\d+)\]/.exec(phrase) ?? [];
  const entries = isObject(untrusted) ? untrusted[list] : undefined;
  const entry: unknown = Array.isArray(entries) ? entries[Number(index)] : undefined;
  const stack = isObject(entry) && typeof entry.stack === "string" ? entry.stack : undefined;
  // A missing field, or a value that is passed as an argument, has no name to search for in the source.
  const isWritten = !/ is required$|^"(subscriptions|gates\[\d+\]\.tools)/.test(phrase);
  return { stack, word: isWritten ? /(\w+)[\d[\]]*"/.exec(phrase)?.[1] : undefined };
}

export function requireShape(untrusted: Json, locate: Locate): Registered {
  if (JSON.stringify(untrusted).length > MAX.declarationBytes) {
    const message = `Schemas and examples together are over ${formatBytes(MAX.declarationBytes)}. Make the examples smaller.`;
    throw new CompileError({ code: "too_large", message, ...locate({ word: "examples" }) });
  }
  if (Check(Registered, untrusted)) return untrusted as Registered;
  const faults = listMismatches(Registered, untrusted, "the plugin").map((phrase) =>
    invalid(`${phrase}. Correct it: the plugin guide lists every field.`, locate(toLocationHint(phrase, untrusted))),
  );
  throw new CompileError(...faults);
}

/** Parses what a plugin registered into its declaration. The compiler adds `packages` and `examples`. */
export function parseDeclaration(
  untrusted: Json,
  fileName: string,
  locate: Locate,
): Omit<Declaration, "packages" | "examples"> {
  const registered = requireShape(untrusted, locate);
  const { name, version, description, requires = {} } = registered;
  const faults = [...findToolFaults(registered, locate), ...findTimerFaults(registered, fileName, locate)];
  const addFault = (word: string, message: string): void => void faults.push(invalid(message, locate({ word })));

  if (name.normalize("NFC") !== fileName) {
    addFault("name", `The plugin calls itself "${name}", but its file or folder is "${fileName}". Make them the same.`);
  }
  if (!semver.valid(version)) addFault("version", `The version "${version}" must be a semantic version, like "1.0.0".`);
  for (const [other, range] of Object.entries(requires)) {
    if (semver.validRange(range) === null) addFault(range, `requires["${other}"] must be a range, like "^1.2.0".`);
  }
  const permissions = parsePermissions(registered.permissions ?? {}, (entry, why) =>
    addFault(entry, `The permission "${entry}" ${why}.`),
  );
  throwIfAny(faults);
  return {
    name: fileName,
    version,
    description,
    permissions,
    limits: { ...DEFAULT_LIMITS, ...registered.limits },
    requires,
    tools: registered.tools.map(({ name, description, parameters, screen }) => ({
      name,
      description,
      parameters,
      ...(screen && { screen }),
    })),
    gates: registered.gates.map(({ tools }) => ({ tools: sortUnique(tools) })),
    subscriptions: registered.subscriptions.map(({ type }) => ({ type })),
  };
}
