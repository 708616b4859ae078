import pLimit from "p-limit";
import { toError } from "../../base/errors.ts";
import { type Build, buildId, type Declaration, hashBundle, type Package, type Runnable } from "../build.ts";
import { NO_EFFECTS } from "../effects/effects.ts";
import type { Observer } from "../effects/observer.ts";
import { DEFAULT_LIMITS, MAX } from "../limits.ts";
import { NO_PERMISSIONS } from "../permissions.ts";
import type { FailedOutcome } from "../pool/outcome.ts";
import { EXAMPLE_REGION, regionKey } from "../region.ts";
import type { Sandbox } from "../sandbox.ts";
import { bundle } from "./bundle.ts";
import { createLocator, type Locate, parseDeclaration, requireShape } from "./declare.ts";
import { locateExample } from "./example-places.ts";
import { declareForExamples, type FindExample, runExamples } from "./examples.ts";
import { findIdleGrants } from "./idle-grants.ts";
import { Imports } from "./imports.ts";
import { packIfUsed } from "./pack.ts";
import { findAddons } from "./packages/addons.ts";
import type { Installed } from "./packages/install.ts";
import { CompileError, type Problem, throwIfAny } from "./problem.ts";
import { IMPORT_MAP } from "./project/import-map.ts";
import { findMissingPermissions } from "./scan.ts";
import { Services } from "./services.ts";
import type { Snapshot } from "./snapshot.ts";
import { mayWriteStorage } from "./storage-use.ts";

export type Compiled = { build: Build } | { problems: Problem[] };

/** An observer of the examples, or false to skip them. A build that skipped them may be used only in a trial. */
type Examples = Observer | false | undefined;

export interface CompileOptions {
  /** Package versions to keep, where package.json still allows them. They come from rho.lock, so they are validated. */
  pinned?: Package[];
  examples?: Examples;
  /** Stops the download of packages. */
  signal?: AbortSignal;
  /** Set for sources that a person has already approved. They are not refused for a permission that has no effect. */
  isApproved?: boolean;
}

const NOT_WHILE_LOADING = "It asked for a file or a request: move that into a tool's run.";

function toLoadError({ error, blame, place }: FailedOutcome, locate: Locate): Error {
  if (blame === "none") return toError(error);
  const at = place ?? locate({ word: error.code === "no_export" ? undefined : "setup" });
  if (error.code === "no_export") {
    const remedy = "Add export default defineCapability({ ... }). A helper belongs inside its plugin's folder.";
    return new CompileError({ ...error, message: `${error.message} ${remedy}`, ...at });
  }
  if (error.code === "invalid_declaration") return new CompileError({ ...error, ...at });
  // A denied effect's message says to declare a permission, but no permission applies while a plugin loads.
  const cause = error.code === "denied" ? NOT_WHILE_LOADING : error.message.replace(/\.?$/, ".");
  const message = `The plugin failed to load. ${cause}`;
  if (/^(timeout|memory)$/.test(error.code)) return new CompileError({ code: error.code, message, ...at });
  const remedy = "Its top level and setup must run with no input and no permissions.";
  return new CompileError({ code: "load_failed", message: `${message} ${remedy}`, ...at });
}

/**
 * Turns a snapshot into a build: bundles it, checks it, reads its declaration and runs its examples. No step performs a
 * real effect.
 */
export class Compiler implements AsyncDisposable {
  readonly #sandbox: Sandbox;
  readonly #services = new Services();
  readonly #oneAtATime = pLimit(1);

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  /** Rejects only if the failure is not the plugin's fault, as when the sandbox can't start. */
  compile(snapshot: Snapshot, options: CompileOptions = {}): Promise<Compiled> {
    const { pinned = [], signal } = options;
    return this.#oneAtATime(async () => {
      try {
        const installed = await this.#install(snapshot, pinned, signal);
        return { build: await this.#build(snapshot, installed, options) };
      } catch (error) {
        if (error instanceof CompileError) return { problems: error.toProblems(snapshot.name) };
        throw error;
      }
    });
  }

  async #install(snapshot: Snapshot, pinned: unknown, signal?: AbortSignal): Promise<Installed | undefined> {
    if (!Object.hasOwn(snapshot.sources, `${snapshot.name}/package.json`)) return undefined;
    const { install } = await import("./packages/install.ts"); // npm's libraries are slow to load.
    return install(snapshot, { env: this.#sandbox.env, project: this.#sandbox.bounds.root, pinned, signal });
  }

  async #build(snapshot: Snapshot, installed: Installed | undefined, options: CompileOptions): Promise<Build> {
    const { examples, isApproved } = options;
    const { name, sources, sourceHash } = snapshot;
    const imports = new Imports(snapshot, installed);
    if (Object.hasOwn(sources, IMPORT_MAP))
      (await import("./project/installed.ts")).addInstalledPackages(snapshot, this.#sandbox.bounds, imports.tree);
    const code = await bundle(snapshot, imports);
    throwIfAny(await findAddons(imports.tree, imports.stubs.imports));
    const { index, chunks } = (await packIfUsed(imports, code)) ?? {};
    const bundled = index ? { ...code, files: index } : code;
    const locate = createLocator(snapshot, bundled);
    // The plugin's own limit is unknown until it has loaded, and big packages can need more than the default for that.
    const memoryMb = imports.tree.packages.size > 0 ? MAX.firstLoadMb : DEFAULT_LIMITS.memoryMb;
    const limits = { timeoutMs: MAX.loadMs, memoryMb };
    const unprivileged: Runnable = {
      id: sourceHash,
      declaration: { name, permissions: NO_PERMISSIONS, limits },
      bundle: () => bundled,
      readChunk: (hash) => chunks?.get(hash),
    };

    // Schemas come from a load in the user's time zone and locale, because a default may depend on those. Examples come
    // from a second load in `EXAMPLE_REGION`, so that they are the same on every machine.
    const isDeclaredTwice = examples !== false && regionKey(this.#sandbox.region) !== regionKey(EXAMPLE_REGION);
    const [findings, outcome, forExamples = outcome] = await Promise.all([
      this.#services.check(imports),
      this.#sandbox.run(unprivileged, { type: "declare" }, null, NO_EFFECTS, { approved: false }),
      isDeclaredTwice ? declareForExamples(unprivileged, this.#sandbox) : undefined,
    ]);
    throwIfAny(findings.faults);
    if (!outcome.ok) throw toLoadError(outcome, locate);
    if (!forExamples.ok) throw toLoadError(forExamples, locate);
    const declared = parseDeclaration(outcome.output, name, locate);
    const registered = requireShape(forExamples.output, locate);
    if (!isApproved) throwIfAny(findIdleGrants(declared, this.#sandbox.bounds, locate));
    throwIfAny(findMissingPermissions(findings.uses, declared.permissions));

    const findExample: FindExample = ({ tool, stack, examples: { length: count } }, index) =>
      locateExample(findings.exampleLists, { tool, count, place: locate({ stack }) }, index);
    const { passed, faults } =
      examples === false
        ? { passed: 0, faults: [] }
        : await runExamples(
            registered,
            { ...unprivileged, declaration: declared },
            this.#sandbox,
            findExample,
            examples,
          );
    throwIfAny(faults);
    const writesStorage = mayWriteStorage(bundled, sources, imports.tree);
    const declaration: Declaration = {
      ...declared,
      packages: installed?.packages ?? [],
      examples: passed,
      writesStorage,
    };
    const id = buildId(sourceHash, hashBundle(bundled), JSON.stringify(declaration));
    return { id, sourceHash, sources, bundle: bundled, chunks, declaration };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#oneAtATime(() => this.#services[Symbol.asyncDispose]());
  }
}
