import { stop as stopEsbuild } from "esbuild";
import pLimit from "p-limit";
import { toError } from "../../base/errors.ts";
import {
  type Build,
  type Bundle,
  buildId,
  type Declaration,
  hashBundle,
  type Package,
  type Runnable,
} from "../build.ts";
import { NO_EFFECTS } from "../effects/effects.ts";
import type { Observer } from "../effects/observer.ts";
import { DEFAULT_LIMITS, MAX } from "../limits.ts";
import { NO_PERMISSIONS } from "../permissions.ts";
import { placeFinder } from "../place.ts";
import type { FailedOutcome } from "../pool/outcome.ts";
import { EXAMPLE_REGION, regionKey } from "../region.ts";
import type { Sandbox } from "../sandbox.ts";
import { type Fit, FOR_BROWSERS, withFirstFit } from "./attempts.ts";
import { bundle } from "./bundle.ts";
import { Checker } from "./check.ts";
import { type Locate, parseDeclaration, requireShape } from "./declare.ts";
import { declareForExamples, runExamples } from "./examples.ts";
import { Imports } from "./imports.ts";
import type { Installed } from "./packages/install.ts";
import { CompileError, type Problem, throwIfAny } from "./problem.ts";
import { unpermitted } from "./scan.ts";
import { findEntryFile, findWord, type Snapshot } from "./snapshot.ts";

export type Compiled = { build: Build } | { problems: Problem[] };

export interface CompileOptions {
  /** Versions to keep where package.json still allows them. It may come from a project's file, so it is parsed. */
  pinned?: Package[];
  /** Someone to watch the examples, or false to skip them. A build that skipped them is only for a trial. */
  examples?: Observer | false;
  /** Stops the download of packages. */
  signal?: AbortSignal;
}

const NOT_WHILE_LOADING = "It asked for a file or a request: move that into a tool's run.";

/** esbuild has one service for the whole process, so the last compiler to close stops it. */
let openCompilers = 0;

function locator(snapshot: Snapshot, bundled: Bundle): Locate {
  const placeOf = placeFinder(bundled);
  return ({ stack, word }) => {
    const { file, line } = placeOf(stack) ?? { file: findEntryFile(snapshot), line: 1 };
    return findWord(snapshot.sources, file, word, line);
  };
}

function loadRefusal({ error, blame, place }: FailedOutcome, locate: Locate): Error {
  if (blame === "none") return toError(error);
  const at = place ?? locate({ word: error.code === "no_export" ? undefined : "setup" });
  if (error.code === "no_export") {
    const remedy = "Add export default defineCapability({ ... }). A helper belongs inside its plugin's folder.";
    return new CompileError({ ...error, message: `${error.message} ${remedy}`, ...at });
  }
  if (error.code === "invalid_declaration") return new CompileError({ ...error, ...at });
  // The broker's own remedy is to declare a permission, which would not help here.
  const cause = error.code === "denied" ? NOT_WHILE_LOADING : error.message.replace(/\.?$/, ".");
  const message = `The plugin failed to load. ${cause}`;
  if (/^(timeout|memory)$/.test(error.code)) return new CompileError({ code: error.code, message, ...at });
  const remedy = "Its top level and setup must run with no input and no permissions.";
  return new CompileError({ code: "load_failed", message: `${message} ${remedy}`, ...at });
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
  compile(snapshot: Snapshot, { pinned = [], examples, signal }: CompileOptions = {}): Promise<Compiled> {
    return this.#oneAtATime(async () => {
      try {
        return {
          build: await this.#buildWithPackages(snapshot, await this.#install(snapshot, pinned, signal), examples),
        };
      } catch (error) {
        if (error instanceof CompileError) return { problems: error.problemsOf(snapshot.name) };
        throw error;
      }
    });
  }

  async #install(snapshot: Snapshot, pinned: unknown, signal?: AbortSignal): Promise<Installed | undefined> {
    if (!Object.hasOwn(snapshot.sources, `${snapshot.name}/package.json`)) return undefined;
    const { install } = await import("./packages/install.ts"); // npm's libraries are slow to load.
    return install(snapshot, { env: this.#sandbox.env, project: this.#sandbox.bounds.root, pinned, signal });
  }

  #buildWithPackages(
    snapshot: Snapshot,
    installed: Installed | undefined,
    examples: CompileOptions["examples"],
  ): Promise<Build> {
    const attempt = (fit: Fit, watched: CompileOptions["examples"]): Promise<Build> => {
      const imports = new Imports(snapshot, installed, fit);
      return this.#build(snapshot, installed, imports, watched).catch((error: unknown) => {
        if (!(error instanceof CompileError)) throw error;
        throw new CompileError(...error.faults.map((fault) => imports.graph.faultBehind(fault.message) ?? fault));
      });
    };
    if (!installed) return attempt(FOR_BROWSERS, examples);
    if (examples !== false) return withFirstFit((fit) => attempt(fit, examples));
    // The examples show which fit a proposal would get. They only may not stand in a trial's way.
    return withFirstFit((fit) => attempt(fit, undefined)).catch((error: unknown) => {
      if (!(error instanceof CompileError) || error.faults[0]?.code !== "example_failed") throw error;
      return withFirstFit((fit) => attempt(fit, examples));
    });
  }

  async #build(
    snapshot: Snapshot,
    installed: Installed | undefined,
    imports: Imports,
    examples: CompileOptions["examples"],
  ): Promise<Build> {
    const { name, sources, sourceHash } = snapshot;
    const bundled = await bundle(snapshot, imports);
    const locate = locator(snapshot, bundled);
    const as = (declaration: Runnable["declaration"]): Runnable => ({
      id: sourceHash,
      declaration,
      bundle: () => bundled,
    });

    const powerless = as({ name, permissions: NO_PERMISSIONS, limits: { ...DEFAULT_LIMITS, timeoutMs: MAX.loadMs } });
    // A schema's default may be the user's time zone, so the declaration itself is made in the user's region.
    const isDeclaredTwice = examples !== false && regionKey(this.#sandbox.region) !== regionKey(EXAMPLE_REGION);
    const [findings, outcome, forExamples = outcome] = await Promise.all([
      this.#checker.check(snapshot, installed),
      this.#sandbox.run(powerless, { type: "declare" }, null, NO_EFFECTS, { approved: false }),
      isDeclaredTwice ? declareForExamples(powerless, this.#sandbox) : undefined,
    ]);
    throwIfAny(findings.faults);
    if (!outcome.ok) throw loadRefusal(outcome, locate);
    if (!forExamples.ok) throw loadRefusal(forExamples, locate);
    const { declared } = parseDeclaration(outcome.output, name, locate);
    const registered = requireShape(forExamples.output, locate);
    throwIfAny(unpermitted(findings.uses, declared.permissions));

    const { passed, faults } =
      examples === false
        ? { passed: 0, faults: [] }
        : await runExamples(registered, as(declared), this.#sandbox, locate, examples);
    throwIfAny(faults);
    const declaration: Declaration = { ...declared, packages: installed?.packages ?? [], examples: passed };
    const id = buildId(sourceHash, hashBundle(bundled), JSON.stringify(declaration));
    return { id, sourceHash, sources, bundle: bundled, declaration };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#oneAtATime(() => this.#checker[Symbol.asyncDispose]());
    if (--openCompilers === 0) await stopEsbuild();
  }
}
