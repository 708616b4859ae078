// The entry to this folder. It creates and connects the long-lived objects. Operations that keep no state, such as
// `rollback`, are plain functions, which app/service/ calls with these objects.

import { existsSync } from "node:fs";
import type { Json } from "../base/json.ts";
import { BUILT_IN_TOOLS } from "../kernel/built-in-tools.ts";
import type { Capability, Context } from "../kernel/capability.ts";
import type { Compiler } from "../sandbox/compile/compiler.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { GenerationManager } from "./active/manager.ts";
import { Rechecker } from "./active/recheck.ts";
import { createPluginsCapability, isPluginOwner } from "./active/register.ts";
import type { Checkpointer } from "./checkpointer.ts";
import type { AllDependencies } from "./dependencies.ts";
import { reportFailure } from "./events.ts";
import type { Policy } from "./lifecycle/policy.ts";
import { PluginsFolder } from "./propose/folder.ts";
import { Proposer } from "./propose/propose.ts";
import type { ReportOptions } from "./replay/waiting.ts";
import { type Review, reviewProposal } from "./review/review.ts";
import { createFileLocker, type LockFileForCall } from "./run/file-locks.ts";
import type { LiveContext } from "./run/live.ts";
import { recoverSlot } from "./run/recover.ts";
import { Runner } from "./run/runner.ts";
import { CallLocks } from "./store/call-locks.ts";
import type { Store } from "./store/store.ts";
import type { TestResults } from "./trial/examples.ts";
import type { TrialOptions, TrialResult } from "./trial/trial.ts";

interface GenerationsOptions {
  ctx: Context;
  store: Store;
  sandbox: Sandbox;
  checkpoint: Checkpointer;
  /** The path of the plugins folder. */
  folder: string;
  /** Turns safe mode on for this process only. */
  safe: boolean;
  /** Programs may run where they can't be confined, without asking. */
  unconfined: boolean;
  /** Overrides the project's standing policy for this process's proposals. */
  policy?: Policy;
  /** Throws if the project's folder now holds another project. */
  requireSameProject(): void;
}

export interface Generations extends AllDependencies, AsyncDisposable {
  /** Keeps the kernel's tools, gates and subscribers equal to the active generation's. */
  capability: Capability;
  rechecker: Rechecker;
  lockFileForCall: LockFileForCall;
  active: GenerationManager["active"];
  follow: Store["follow"];
  logs: Pick<Store["journal"], "flush" | "read" | "crashes" | "crashedPlugins">;
  /** Whether a program that can't be confined runs without a person being asked. */
  unconfined: boolean;
  proposals: {
    propose: Proposer["propose"];
    /** Proposes whatever is in the plugins folder now, and again after each save. */
    watch(): Promise<AsyncDisposable>;
    review(options?: ReportOptions): Promise<Review>;
  };
  trials: {
    tryTool(tool: string, input: Json, trier: TrialOptions): Promise<TrialResult>;
    testPlugins(plugin: string | undefined, options: Pick<TrialOptions, "by" | "signal">): Promise<TestResults>;
  };
}

export function openGenerations(options: GenerationsOptions): Generations {
  const { ctx: events, store, sandbox, checkpoint, unconfined, policy, requireSameProject } = options;
  const { locks, journal } = store;
  const { bounds, env } = sandbox;
  store.onFailure = (task, error) => reportFailure(events, task, error);
  const manager = new GenerationManager(store, events, options.safe);
  const folder = new PluginsFolder(bounds, options.folder, locks);
  const { active } = manager;
  try {
    folder.removeLockfileDraft();
  } catch (error) {
    reportFailure(events, "removing a draft of rho.lock", error);
  }

  let compiler: Promise<Compiler> | undefined;
  const compile: Compiler["compile"] = async (...args) => {
    // The compiler is loaded on first use, since it brings in esbuild and the type checker.
    compiler ??= import("../sandbox/compile/compiler.ts").then(({ Compiler }) => new Compiler(sandbox));
    return (await compiler).compile(...args);
  };
  // When rho is used as a library, the names of the embedding program's tools are reserved too.
  const builtInTools = (): Set<string> =>
    new Set([
      ...BUILT_IN_TOOLS.keys(),
      ...events.tools().flatMap(({ name, owner }) => (isPluginOwner(owner) ? [] : name)),
    ]);

  const callLocks: CallLocks = new CallLocks(store.folder, locks, (slot) => recoverSlot(shared, slot));
  const shared: AllDependencies = { store, manager, folder, sandbox, bounds, callLocks, checkpoint, events, compile };
  const live: LiveContext = { ...shared, env, unconfined, active, callTool: (...args) => events.call(...args) };
  const proposer = new Proposer({ ...shared, policy, builtInTools, requireSameProject });
  const rechecker = new Rechecker(shared);
  const runner = new Runner({ ...shared, live, rechecker });

  return {
    ...shared,
    capability: createPluginsCapability({ ...shared, runner, rechecker }),
    rechecker,
    lockFileForCall: createFileLocker(shared),
    active,
    follow: (signal) => store.follow(signal),
    logs: journal,
    unconfined,
    proposals: {
      propose: (...args) => proposer.propose(...args),
      watch: async () =>
        (await import("./propose/watch.ts")).watchFolder(shared, async (signal) => {
          // A missing folder is no problem in a project that has never had a plugin.
          if (existsSync(folder.path) || store.head.slots.size > 0) await proposer.propose({ signal }, "watching");
        }),
      review: (options) => reviewProposal(shared, options),
    },
    trials: {
      tryTool: async (...args) => (await import("./trial/trial.ts")).tryTool({ ...shared, live }, ...args),
      testPlugins: async (...args) => (await import("./trial/examples.ts")).testPlugins(shared, ...args),
    },
    async [Symbol.asyncDispose]() {
      await journal.flush();
      await (await compiler)?.[Symbol.asyncDispose]();
      callLocks[Symbol.dispose]();
    },
  };
}
