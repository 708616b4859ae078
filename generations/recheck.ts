import { isDeepStrictEqual } from "node:util";
import { errorMessage, toError } from "../base/errors.ts";
import type { Context } from "../kernel/capability.ts";
import type { Build, Declaration } from "../sandbox/build.ts";
import { Sandbox } from "../sandbox/sandbox.ts";
import type { Rechecked } from "./events.ts";
import type { Keeper } from "./keeper.ts";
import { refOf, type Step, slotOf } from "./lifecycle/state.ts";
import { rebuilt, suspend } from "./lifecycle/transitions.ts";
import { clipped } from "./replay/compare.ts";
import { type StoredBuild, unlessCorrupt } from "./store/builds.ts";
import type { Head } from "./store/store.ts";

// Keeps active plugins working when rho itself changes: tests each build again, and rebuilds or pauses one that fails.

/** A short command is over by then. */
const START_MS = 1000;
/** Starts the reason for a pause that a later rho may end by itself. */
const UNFIT = "It doesn't work under this version of rho.";

/** What testing found: nothing wrong, a build to take its place, or why it can't run. */
type Finding = { build?: Build; fault?: string };

/** The plugin's active build, if it was last tested under another rho. A pause of any other kind is left alone. */
function dueBuild(keeper: Keeper, plugin: string): StoredBuild | undefined {
  const { builds, head } = keeper.active; // In safe mode it has none.
  const [build, { suspended = UNFIT, disabled }] = [builds.get(plugin), slotOf(head, plugin)];
  const mayRun = !disabled && suspended.startsWith(UNFIT);
  return build && mayRun && keeper.store.builds.needsCheck(build.id) ? build : undefined;
}

function fieldsThatDiffer(approved: Declaration, made: Declaration): string[] {
  const [before, after] = [approved, made].map((one) => new Map(Object.entries(JSON.parse(JSON.stringify(one)))));
  const fields = new Set([...Object.keys(approved), ...Object.keys(made)]);
  return [...fields].filter((field) => !isDeepStrictEqual(before?.get(field), after?.get(field)));
}

async function rebuild(keeper: Keeper, old: StoredBuild, sandbox: Sandbox, signal: AbortSignal): Promise<Finding> {
  const { name, packages } = old.declaration;
  const sources = unlessCorrupt(() => old.sources());
  if (!sources) return { fault: "Its stored sources are damaged. Build it again with `rho propose --retry`." };
  const { Compiler } = await import("../sandbox/compile/compiler.ts");
  await using compiler = new Compiler(sandbox);
  const compiled = await compiler.compile({ name, sources, sourceHash: old.sourceHash }, { pinned: packages, signal });
  if ("build" in compiled) {
    const fields = fieldsThatDiffer(old.declaration, compiled.build.declaration);
    if (fields.length === 0) return compiled;
    const fault = `Built again, it differs from what was approved in: ${fields.join(", ")}.`;
    return { fault: `${fault} Run \`rho propose --retry\`, and review that.` };
  }
  const [{ code = "", message = "", file, line } = {}] = compiled.problems;
  if (code === "install_failed") throw toError({ code, message });
  const place = file ? `${keeper.pathOf(file)}:${line ?? 1}: ` : "";
  const remedy = "Then approve the new version, or run it as it is with `rho enable`.";
  return { fault: `${place}${clipped(keeper.store.head.redactor.text(message), 1000)} ${remedy}` };
}

/** In a sandbox of its own, so that it takes no call's place, and can be stopped at once. */
async function examine(keeper: Keeper, old: StoredBuild, signal: AbortSignal): Promise<Finding> {
  const { stillPasses } = await import("../sandbox/compile/retest.ts");
  signal.throwIfAborted();
  await using parts = new AsyncDisposableStack();
  const sandbox = parts.use(new Sandbox(keeper.sandbox.bounds, keeper.sandbox.env));
  const stop = (): void => void sandbox[Symbol.asyncDispose]();
  signal.addEventListener("abort", stop);
  parts.defer(() => signal.removeEventListener("abort", stop));
  const finding = (await stillPasses(old, sandbox)) ? {} : await rebuild(keeper, old, sandbox, signal);
  signal.throwIfAborted();
  return finding;
}

async function act(keeper: Keeper, old: StoredBuild, { build, fault }: Finding): Promise<Rechecked | undefined> {
  const { builds } = keeper.store;
  const plugin = old.declaration.name;
  const reason = fault && `${UNFIT} ${fault}`;
  const isReplaced = build !== undefined && build.id !== old.id;
  let wasPaused = false;
  const step = await keeper.commit((head: Head): Step | undefined => {
    if (dueBuild(keeper, plugin)?.id !== old.id) return undefined; // A person came first.
    wasPaused = slotOf(head, plugin).suspended !== undefined;
    if (build) builds.put(build);
    // A build that is replaced stays due, for a rollback may bring it back.
    if (isReplaced) return rebuilt(head, plugin, old.id, refOf(build));
    builds.markChecked(old.id);
    return suspend(head, plugin, old.id, reason);
  });
  if (!step) return undefined;
  if (reason) keeper.ctx.emit("plugin.paused", { plugin, reason });
  else if (wasPaused) keeper.ctx.emit("plugin.resumed", { plugin });
  return reason ? { plugin, result: "paused", reason } : { plugin, result: isReplaced ? "rebuilt" : "passed" };
}

/** Does nothing if the plugin is not due, or if another process has dealt with it meanwhile. */
export async function recheck(keeper: Keeper, plugin: string, signal: AbortSignal): Promise<Rechecked | undefined> {
  if (!dueBuild(keeper, plugin)) return undefined;
  let rechecked: Rechecked | undefined;
  try {
    using _lock = await keeper.store.locks.take("recheck", signal);
    const old = dueBuild(keeper, plugin);
    rechecked = old && (await act(keeper, old, await examine(keeper, old, signal)));
  } catch (error) {
    signal.throwIfAborted();
    rechecked = { plugin, result: "postponed", reason: errorMessage(error) };
  }
  if (rechecked) keeper.ctx.emit("plugin.rechecked", rechecked);
  return rechecked;
}

export async function recheckAll(keeper: Keeper, signal: AbortSignal): Promise<Rechecked[]> {
  const all: Rechecked[] = [];
  const { builds } = keeper.active;
  const due = keeper.store.builds.pluginsToCheck();
  for (const plugin of builds.keys().filter((name) => due.has(name))) {
    const rechecked = await recheck(keeper, plugin, signal);
    if (rechecked) all.push(rechecked);
  }
  return all;
}

/** Soon after rho opens, and after each activation, which may bring an old build back. Closing stops it. */
export function recheckInBackground(ctx: Context, keeper: Keeper): void {
  const stopped = new AbortController();
  let working: Promise<unknown> = Promise.resolve();
  const timer = setTimeout(() => {
    working = working
      .then(() => recheckAll(keeper, stopped.signal))
      .catch((error) => stopped.signal.aborted || keeper.report("testing plugins under this version of rho", error));
  }, START_MS).unref();
  ctx.on("generation.activated", () => stopped.signal.aborted || timer.refresh());
  ctx.defer(async () => {
    stopped.abort();
    clearTimeout(timer);
    await working;
  });
}
