// Runs the examples that are written inside a plugin, and says how each failing one differs from what it expects.
import { errorCode, errorMessage, RhoError, toError } from "../../base/errors.ts";
import { isObject, type Json } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import type { Runnable } from "../build.ts";
import { type Effects, NO_EFFECTS } from "../effects/effects.ts";
import type { Observer } from "../effects/observer.ts";
import type { Place } from "../place.ts";
import type { Outcome } from "../pool/outcome.ts";
import type { Environment, Region } from "../protocol.ts";
import { EXAMPLE_REGION, regionKey } from "../region.ts";
import { newSeed, type RunOptions, type Sandbox } from "../sandbox.ts";
import { ExampleEffects, type ExampleSetting } from "./example-effects.ts";
import { parseExampleRegion } from "./example-region.ts";
import type { Fault } from "./problem.ts";
import type { Example, Registered } from "./registered.ts";

/** After this many failures the rest are not run: each might take its whole time limit. */
const MAX_FAILURES = 3;

const show = (value: unknown): string => clip(JSON.stringify(value) ?? "nothing", 300, "...");

/** Describes the first difference. `actual` may have more fields than `expected`, also in objects inside arrays. */
function findMismatch(expected: unknown, actual: unknown, path: string): string | undefined {
  let parts: [unknown, unknown, string][];
  if (isObject(expected) && isObject(actual)) {
    const fields = new Map(Object.entries(actual));
    parts = Object.entries(expected).map(([key, value]) => [value, fields.get(key), `${path}.${key}`]);
  } else if (Array.isArray(expected) && Array.isArray(actual) && expected.length === actual.length) {
    parts = expected.map((item, index) => [item, actual[index], `${path}[${index}]`]);
  } else return expected === actual ? undefined : `${path} should be ${show(expected)}, and is ${show(actual)}`;
  return parts
    .values()
    .map((part) => findMismatch(...part))
    .find((mismatch) => mismatch !== undefined);
}

async function describeFailure(
  example: Example,
  outcome: Outcome,
  effects: ExampleEffects,
): Promise<string | undefined> {
  const fix = "Fix the code or the example.";
  if (effects.unlisted) return effects.unlisted;
  if (example.error !== undefined) {
    if (outcome.ok) return `should fail with ${show(example.error)}, and gave ${show(outcome.output)}. ${fix}`;
    const { message } = outcome.error;
    if (!message.includes(example.error))
      return `should fail with ${show(example.error)}, and failed with ${show(message)}. ${fix}`;
  } else if (!outcome.ok) {
    const hint = outcome.error.message.startsWith("ENOENT") ? 'An example sees only its own "files".' : fix;
    return `failed (${outcome.error.code}): ${outcome.error.message.replace(/\.$/, "")}. ${hint}`;
  }
  let mismatch = outcome.ok && "output" in example ? findMismatch(example.output, outcome.output, "output") : undefined;
  for (const [label, expected, actual] of effects.expectations)
    mismatch ??= findMismatch(expected, await actual(), label);
  return mismatch && `gave another result: ${mismatch}. ${fix}`;
}

/** A tool or a gate that has examples. */
interface Subject {
  label: string;
  /** Absent for a gate. */
  tool?: string;
  examples: Example[];
  stack?: string;
  run(example: Example, effects: Effects, options: RunOptions): Promise<Outcome>;
}

/** Finds the line on which an example is written. */
export type FindExample = (subject: Pick<Subject, "tool" | "stack" | "examples">, index: number) => Place;

const unapproved = (environment: Omit<Environment, "seed">): RunOptions => ({
  approved: false,
  environment: { seed: newSeed(), ...environment },
});

/** Loads a build in the examples' region, so that expected values which it computes are the same on every machine. */
export const declareForExamples = (build: Runnable, sandbox: Sandbox): Promise<Outcome> =>
  sandbox.run(build, { type: "declare" }, null, NO_EFFECTS, unapproved({ region: EXAMPLE_REGION }));

function listSubjects({ tools, gates }: Registered, build: Runnable, sandbox: Sandbox): Subject[] {
  const ofTools = tools.map<Subject>(({ name, parameters, examples = [], stack }) => ({
    label: name,
    tool: name,
    examples,
    stack,
    async run({ input = {} }, effects, options) {
      const valid = await sandbox.validate(build, parameters, input as Json, options);
      return valid.ok ? sandbox.run(build, { type: "tool", name }, valid.output, effects, options) : valid;
    },
  }));
  const ofGates = gates.map<Subject>(({ tools: gated, examples = [], stack }, index) => ({
    label: `the gate on ${gated.join(", ")}`,
    examples,
    stack,
    run: ({ tool = "", input = {} }, effects, options) =>
      sandbox.run(build, { type: "gate", index }, { tool, input: input as Json }, effects, options),
  }));
  return [...ofTools, ...ofGates];
}

interface Verdict {
  /** Why the example failed, worded to follow "Example 1 of TOOL". */
  complaint?: string;
  place?: Place;
}

async function runOne(
  subject: Subject,
  setting: ExampleSetting & { given: Example },
  region: Region,
): Promise<Verdict> {
  const example = setting.given;
  if (example.now !== undefined && Number.isNaN(Date.parse(example.now)))
    return { complaint: 'has a "now" that is not a time. Write it like "2030-01-31T12:00:00Z".' };
  let outcome: Outcome | undefined;
  try {
    using effects = new ExampleEffects(setting);
    outcome = await subject.run(example, effects, unapproved({ now: example.now, region }));
    if (outcome.ok || !/^(cancelled|sandbox_unavailable)$/.test(outcome.error.code)) {
      const failure = outcome.ok ? undefined : outcome;
      return { complaint: await describeFailure(example, outcome, effects), place: failure?.place };
    }
  } catch (error) {
    const why = error instanceof RhoError ? errorMessage(error) : `${errorCode(error)}.`;
    return { complaint: `has a path that can't be used: ${why} Give files' paths from the project's root.` };
  }
  throw toError(outcome.error); // The failure is rho's, not the plugin's.
}

const NEEDS_REGION = `It passes in this machine's time zone and locale, but an example runs in ${EXAMPLE_REGION.timeZone} and ${EXAMPLE_REGION.locale} unless it sets "timeZone" and "locale".`;

/** Runs a plugin's examples, each in a fresh isolate and with effects of its own. */
export async function runExamples(
  registered: Registered,
  build: Runnable,
  sandbox: Sandbox,
  findExample: FindExample,
  observer?: Observer,
): Promise<{ passed: number; faults: Fault[] }> {
  const regions = new Set<string>();
  const setting = { plugin: build.declaration, bounds: sandbox.bounds };
  async function check(subject: Subject, example: Example): Promise<Verdict> {
    const region = parseExampleRegion(example, regions);
    if (typeof region === "string") return { complaint: region };
    observer?.noteInput([example.input, "files" in example ? example.files : undefined]);
    const verdict = await runOne(subject, { ...setting, given: example, observer }, region);
    if (!verdict.complaint || regionKey(region) === regionKey(sandbox.region)) return verdict;
    const here = await runOne(subject, { ...setting, given: example }, sandbox.region);
    return here.complaint ? verdict : { ...verdict, complaint: `${verdict.complaint} ${NEEDS_REGION}` };
  }

  const faults: Fault[] = [];
  let passed = 0;
  for (const subject of listSubjects(registered, build, sandbox)) {
    for (const [index, example] of subject.examples.entries()) {
      if (faults.length >= MAX_FAILURES) break;
      const { complaint, place: thrownAt } = await check(subject, example);
      if (!complaint) {
        passed++;
        continue;
      }
      const label = `Example ${example.name ? show(example.name) : index + 1} of ${subject.label}`;
      // If the code threw, that line is the one to report, and the message says which example led there.
      const written = findExample(subject, index);
      const where = thrownAt ? ` The example is at ${written.file}:${written.line}.` : "";
      faults.push({ code: "example_failed", message: `${label} ${complaint}${where}`, ...(thrownAt ?? written) });
    }
  }
  return { passed, faults };
}
