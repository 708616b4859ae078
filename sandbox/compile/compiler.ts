import { stop as stopEsbuild } from "esbuild";
import pLimit from "p-limit";
import { errorOf } from "../../kernel/errors.ts";
import { type Build, type Bundle, buildId, type Declaration, hashBundle, type Runnable } from "../build.ts";
import { NO_EFFECTS } from "../host/no-effects.ts";
import type { FailedOutcome } from "../host/outcome.ts";
import { placeFinder } from "../host/place.ts";
import type { Sandbox } from "../host/sandbox.ts";
import { DEFAULT_LIMITS, MAX } from "../limits.ts";
import { NO_PERMISSIONS } from "../permissions.ts";
import { bundle } from "./bundle.ts";
import { Checker } from "./check.ts";
import { type Locate, parseDeclaration } from "./declare.ts";
import { runExamples } from "./examples.ts";
import { type Problem, Refusal, refuseAny } from "./problem.ts";
import { unpermitted } from "./scan.ts";
import { entryOf, type Snapshot } from "./snapshot.ts";

export type Compiled = { build: Build } | { problems: Problem[] };

/** esbuild has one service for the whole process, so the last compiler to close stops it. */
let openCompilers = 0;

function locator(snapshot: Snapshot, bundled: Bundle): Locate {
  const placeOf = placeFinder(bundled);
  const file = entryOf(snapshot);
  const lines = snapshot.sources[file]?.split("\n") ?? [];
  return ({ stack, word }) =>
    placeOf(stack) ?? { file, line: Math.max(1, word ? lines.findIndex((line) => line.includes(word)) + 1 : 1) };
}

function loadRefusal({ error, blame, place }: FailedOutcome, locate: Locate): Error {
  if (blame === "none") return errorOf(error);
  const at = place ?? locate({ word: error.code === "no_export" ? undefined : "setup" });
  if (error.code === "no_export") {
    return new Refusal({ ...error, message: `${error.message} Add export default defineCapability({ ... }).`, ...at });
  }
  if (error.code === "invalid_declaration") return new Refusal({ ...error, ...at });
  const remedy = error.code === "crashed" ? " Its top level and setup must run with no input and no permissions." : "";
  const message = `The plugin failed to load. ${error.message.replace(/\.$/, "")}.${remedy}`;
  return new Refusal({ code: /^(timeout|memory)$/.test(error.code) ? error.code : "load_failed", message, ...at });
}

/** Takes a snapshot through bundle, check, declare and test. None of that performs a real effect. */
export class Compiler implements AsyncDisposable {
  readonly #sandbox: Sandbox;
  readonly #checker = new Checker();
  readonly #oneAtATime = pLimit(1);

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
    openCompilers++;
  }

  /** Rejects only for what is no fault of the plugin's, such as a sandbox that can't start. */
  compile(snapshot: Snapshot): Promise<Compiled> {
    return this.#oneAtATime(async () => {
      try {
        return { build: await this.#build(snapshot) };
      } catch (error) {
        if (error instanceof Refusal) return { problems: error.problemsOf(snapshot.name) };
        throw error;
      }
    });
  }

  async #build(snapshot: Snapshot): Promise<Build> {
    const { name, sources, sourceHash } = snapshot;
    const bundled = await bundle(snapshot);
    const locate = locator(snapshot, bundled);
    const as = (declaration: Runnable["declaration"]): Runnable => ({
      id: sourceHash,
      declaration,
      bundle: () => bundled,
    });

    const powerless = as({ name, permissions: NO_PERMISSIONS, limits: { ...DEFAULT_LIMITS, timeoutMs: MAX.loadMs } });
    const [findings, outcome] = await Promise.all([
      this.#checker.check(snapshot),
      this.#sandbox.run(powerless, { type: "declare" }, null, NO_EFFECTS, { approved: false }),
    ]);
    refuseAny(findings.faults);
    if (!outcome.ok) throw loadRefusal(outcome, locate);
    const { registered, declared } = parseDeclaration(outcome.output, name, locate);
    refuseAny(unpermitted(findings.uses, declared.permissions));

    const { passed, faults } = await runExamples(registered, as(declared), this.#sandbox, locate);
    refuseAny(faults);
    const declaration: Declaration = { ...declared, packages: [], examples: passed };
    const id = buildId(sourceHash, hashBundle(bundled), JSON.stringify(declaration));
    return { id, sourceHash, sources, bundle: bundled, declaration };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#oneAtATime(() => this.#checker[Symbol.asyncDispose]());
    if (--openCompilers === 0) await stopEsbuild();
  }
}
