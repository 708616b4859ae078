import { addAbortListener } from "node:events";
import { cancelled } from "../../base/abort.ts";
import { errorMessage, RhoError, toError } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import type { Context } from "../../kernel/capability.ts";
import { listDifferingFields } from "../../lockfile/lockfile.ts";
import { type Build, buildId, type Declaration, hashBundle } from "../../sandbox/build.ts";
import { blamelessFailure, type Outcome } from "../../sandbox/pool/outcome.ts";
import { Sandbox } from "../../sandbox/sandbox.ts";
import type { Dependencies } from "../dependencies.ts";
import { type RecheckResult, reportFailure } from "../events.ts";
import { getSlot, toBuildRef } from "../lifecycle/state.ts";
import { rebuilt, updateSlot } from "../lifecycle/transitions.ts";
import { type StoredBuild, unlessCorrupt } from "../store/builds.ts";

/** The delay before background tests start. A short command such as `rho status` exits first, and never runs them. */
const START_MS = 1000;

/** The result of testing a build: a `build` to replace it, a `fault` that stops it, or neither if it passed. */
type TestResult = { build?: Build; fault?: string };

type RecheckerDependencies = Dependencies<"store" | "manager" | "folder" | "sandbox" | "events">;

export const pausedError = (plugin: string, reason: string): RhoError =>
  new RhoError("paused", { problem: `The plugin "${plugin}" is paused. ${reason}` });

/** Nobody reviews a rebuild, so a plugin gains nothing that an older rho didn't allow it, such as sockets. */
function withApprovedPowers(build: Build, approved: Declaration): Build {
  const { sockets, toolchain } = approved.permissions;
  const permissions = { ...build.declaration.permissions, sockets, toolchain };
  const declaration = { ...build.declaration, permissions };
  return {
    ...build,
    declaration,
    id: buildId(build.sourceHash, hashBundle(build.bundle), JSON.stringify(declaration)),
  };
}

/** After rho is upgraded or downgraded, tests each active build again, and rebuilds or pauses one that fails. */
export class Rechecker {
  readonly #deps: RecheckerDependencies;

  constructor(deps: RecheckerDependencies) {
    this.#deps = deps;
  }

  /** The active build, if another rho tested it last, unless it is disabled, or paused but not as `incompatible`. */
  #findDueBuild(plugin: string): StoredBuild | undefined {
    const { builds, head } = this.#deps.manager.active(); // In safe mode, `builds` is empty.
    const [build, { suspended, disabled }] = [builds.get(plugin), getSlot(head, plugin)];
    const mayRun = !disabled && (!suspended || suspended.cause === "incompatible");
    return build && mayRun && this.#deps.store.builds.needsCheck(build.id) ? build : undefined;
  }

  async #rebuild(old: StoredBuild, sandbox: Sandbox, signal: AbortSignal): Promise<TestResult> {
    const { name, packages } = old.declaration;
    const sources = unlessCorrupt(() => old.sources());
    if (!sources) return { fault: "Its stored sources are damaged. Build it again with `rho propose --retry`." };
    const { Compiler } = await import("../../sandbox/compile/compiler.ts");
    await using compiler = new Compiler(sandbox);
    const compiled = await compiler.compile(
      { name, sources, sourceHash: old.sourceHash },
      { pinned: packages, signal, isApproved: true },
    );
    if ("build" in compiled) {
      const build = withApprovedPowers(compiled.build, old.declaration);
      // The approved declaration was stored as JSON, so the new one is compared in that form.
      // `writesStorage` is what rho found in the code, not something that was approved, and an older build lacks it.
      const fields = listDifferingFields(old.declaration, JSON.parse(JSON.stringify(build.declaration))).filter(
        (field) => field !== "writesStorage",
      );
      if (fields.length === 0) return { build };
      const fault = `Built again, it differs from what was approved in: ${fields.join(", ")}.`;
      return { fault: `${fault} Run \`rho propose --retry\`, and review that.` };
    }
    const [{ code = "", message = "", file, line } = {}] = compiled.problems;
    if (code === "install_failed") throw toError({ code, message });
    const { folder, store } = this.#deps;
    const place = file ? `${folder.displayPath(file)}:${line ?? 1}: ` : "";
    // The message is redacted before it is cut, since half of a secret can't be recognised later.
    const shown = clip(store.head.redactor.text(message), 1000);
    return { fault: `${place}${shown} Then approve the new version, or run it as it is with \`rho enable\`.` };
  }

  async #test(old: StoredBuild, signal: AbortSignal): Promise<TestResult> {
    const { stillPasses } = await import("../../sandbox/compile/retest.ts");
    signal.throwIfAborted();
    // Tests get a sandbox of their own, so that they occupy no call's worker, and can be stopped at once.
    await using sandbox = new Sandbox(this.#deps.sandbox.bounds, this.#deps.sandbox.env);
    using _stop = addAbortListener(signal, () => void sandbox[Symbol.asyncDispose]());
    const result = (await stillPasses(old, sandbox)) ? {} : await this.#rebuild(old, sandbox, signal);
    signal.throwIfAborted();
    return result;
  }

  async #commit(old: StoredBuild, { build, fault }: TestResult): Promise<RecheckResult | undefined> {
    const { store, manager, events } = this.#deps;
    const plugin = old.declaration.name;
    const reason = fault && `It doesn't work under this version of rho. ${fault}`;
    const isReplaced = build !== undefined && build.id !== old.id;
    const { step, head } = await manager.commit((head) => {
      if (this.#findDueBuild(plugin)?.id !== old.id) return undefined; // A person changed the plugin meanwhile.
      if (build) store.builds.put(build);
      // A replaced build is not marked as checked, since a rollback may bring it back.
      if (isReplaced) return rebuilt(head, plugin, toBuildRef(build));
      store.builds.markChecked(old.id);
      return updateSlot(head, plugin, { suspended: reason ? { cause: "incompatible", reason } : undefined });
    });
    if (!step) return undefined;
    if (reason) events.emit("plugin.paused", { plugin, reason });
    else if (getSlot(head, plugin).suspended) events.emit("plugin.resumed", { plugin });
    return reason ? { plugin, result: "paused", reason } : { plugin, result: isReplaced ? "rebuilt" : "passed" };
  }

  /** Does nothing if the plugin needs no test, or if another process tested it while this one waited for the lock. */
  async #recheck(plugin: string, signal: AbortSignal): Promise<RecheckResult | undefined> {
    if (!this.#findDueBuild(plugin)) return undefined;
    let rechecked: RecheckResult | undefined;
    try {
      using _lock = await this.#deps.store.locks.take("recheck", signal);
      const old = this.#findDueBuild(plugin);
      rechecked = old && (await this.#commit(old, await this.#test(old, signal)));
    } catch (error) {
      signal.throwIfAborted();
      rechecked = { plugin, result: "postponed", reason: errorMessage(error) };
    }
    if (rechecked) this.#deps.events.emit("plugin.rechecked", rechecked);
    return rechecked;
  }

  async recheckAll(signal: AbortSignal): Promise<RecheckResult[]> {
    const all: RecheckResult[] = [];
    const due = this.#deps.store.builds.pluginsToCheck();
    for (const plugin of this.#deps.manager.active().builds.keys()) {
      const rechecked = due.has(plugin) && (await this.#recheck(plugin, signal));
      if (rechecked) all.push(rechecked);
    }
    return all;
  }

  /** Runs `recheckAll` soon after rho opens, and after each activation, since that can bring back an old build. */
  startInBackground(ctx: Context): void {
    const stopped = new AbortController();
    let working: Promise<unknown> = Promise.resolve();
    const timer = setTimeout(() => {
      working = working
        .then(() => this.recheckAll(stopped.signal))
        .catch(
          (error) => stopped.signal.aborted || reportFailure(ctx, "testing plugins under this version of rho", error),
        );
    }, START_MS).unref();
    ctx.on("generation.activated", () => stopped.signal.aborted || timer.refresh());
    ctx.defer(async () => {
      stopped.abort();
      clearTimeout(timer);
      await working;
    });
  }

  /**
   * Runs a build. If it fails and another version of rho made it, the version may be the cause, so the build is tested
   * and rebuilt before the failure can count. A build that failed to load has had no effect yet, so it is run again.
   */
  async runOrRebuild(
    build: StoredBuild,
    signal: AbortSignal,
    run: (build: StoredBuild) => Promise<Outcome>,
  ): Promise<Outcome> {
    const outcome = await run(build);
    if (outcome.ok || outcome.blame === "none" || !this.#deps.store.builds.needsCheck(build.id)) return outcome;
    const { name } = build.declaration;
    const rechecked = await this.#recheck(name, signal).catch(() => undefined);
    if (signal.aborted) return blamelessFailure(cancelled());
    if (rechecked?.result === "postponed") {
      const failure = `"${name}" was built by another version of rho, and failed under this one: ${outcome.error.message}`;
      const problem = `${failure}\nIt can't be built again just now: ${rechecked.reason}`;
      return blamelessFailure(new RhoError("needs_rebuild", { problem }));
    }
    if (outcome.blame === "crash") return outcome;
    const active = this.#deps.manager.active();
    const [current, stopped] = [active.builds.get(name), active.stopped(name)];
    if (stopped) return blamelessFailure(pausedError(name, stopped));
    return current?.sourceHash === build.sourceHash ? run(current) : outcome;
  }
}
