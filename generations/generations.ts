// The entry to this folder: it builds the parts, and groups their operations for app/ and the authoring tools.

import { existsSync } from "node:fs";
import type { Json } from "../base/json.ts";
import { BUILT_IN_TOOLS } from "../kernel/built-in-tools.ts";
import type { Capability, Context } from "../kernel/capability.ts";
import type { Compiler } from "../sandbox/compile/compiler.ts";
import { Sandbox } from "../sandbox/sandbox.ts";
import type { ActiveGeneration } from "./active/active.ts";
import { launch } from "./active/launch.ts";
import { type Approval, GenerationManager } from "./active/manager.ts";
import { Rechecker } from "./active/recheck.ts";
import { isPluginOwner, plugins } from "./active/register.ts";
import {
  describePlugin,
  getStatus,
  type History,
  listGenerations,
  type PluginDetails,
  requireKnown,
  type Status,
} from "./active/status.ts";
import type { Added, AddOptions } from "./add/add.ts";
import type { Checkpointer } from "./checkpointer.ts";
import { type Rechecked, reportFailure } from "./events.ts";
import { type Restored, restore } from "./history/restore.ts";
import { planRollback, type RollbackOptions, type RollbackPlan, rollback } from "./history/rollback.ts";
import type { Policy } from "./lifecycle/policy.ts";
import { PluginsFolder } from "./propose/folder.ts";
import { type ProposeOptions, Proposer, type Proposing } from "./propose/propose.ts";
import { withCurrentReplays } from "./replay/waiting.ts";
import { type Change, diffGenerations, type Review, reviewProposal } from "./review/review.ts";
import { fileTurns, type TakeFileTurn } from "./run/file-turns.ts";
import { settle } from "./run/judge.ts";
import type { LiveContext } from "./run/live.ts";
import { recoverAtStart, recoverSlot } from "./run/recover.ts";
import { Runner } from "./run/runner.ts";
import { listSecrets, removeSecret, setSecret } from "./secrets.ts";
import type { Head } from "./store/head.ts";
import type { Generation } from "./store/history.ts";
import type { Journal } from "./store/journal.ts";
import type { Collected } from "./store/prune.ts";
import type { RecordCount } from "./store/records.ts";
import type { Store } from "./store/store.ts";
import { Turns } from "./store/turns.ts";
import type { Tested } from "./trial/examples.ts";
import type { Tried, Trier } from "./trial/trial.ts";

export interface GenerationsOptions {
  ctx: Context;
  store: Store;
  sandbox: Sandbox;
  checkpoint: Checkpointer;
  /** The plugins folder. */
  folder: string;
  /** Safe mode for this process alone. */
  safe: boolean;
  /** Programs may run where they can't be confined, without asking. */
  unconfined: boolean;
  /** Takes the place of the project's standing policy, for what this process proposes. */
  policy?: Policy;
  /** Throws if the project's folder now holds another project. */
  requireSameProject(): void;
}

export interface Generations extends AsyncDisposable {
  folder: PluginsFolder;
  /** Keeps the kernel's tools, gates and subscribers equal to the active generation's. */
  capability: Capability;
  /** Lets the built-in file tools take turns on a file with plugins. */
  takeFileTurn: TakeFileTurn;
  /** The generation that is active now, whichever process activated it. */
  active(): ActiveGeneration;
  status(): Status;
  /** Yields the state now, and again whenever any process has changed it. */
  follow(signal: AbortSignal): AsyncGenerator<Head>;
  setSafeMode(on: boolean): Promise<void>;
  gc(keep?: number): Promise<Collected>;
  proposals: {
    propose(options: ProposeOptions, occasion?: "asked" | "watching"): Promise<Proposing>;
    /** Copies a plugin into the plugins folder, and proposes it. */
    add(source: string, options: AddOptions): Promise<Added>;
    /** Proposes whatever is in the plugins folder now, and again after each save. */
    watch(): Promise<AsyncDisposable>;
    review(signal?: AbortSignal): Promise<Review>;
    approve(choice: Approval): Promise<number>;
    reject(choice: { digest?: string; reason?: string }): Promise<void>;
    /** The policy that applies to this process's proposals. */
    policy(): Policy;
    setPolicy(standing: Policy): Promise<void>;
  };
  history: {
    list(): History;
    after(generation: number): Generation[];
    diff(from: number, to: number): { from: number; to: number; changes: Change[] };
    planRollback(options: RollbackOptions): RollbackPlan;
    rollback(options: RollbackOptions): Promise<void>;
    restore(plugin: string, generation?: number): Promise<Restored>;
  };
  plugins: {
    /** Throws unless some generation has held the plugin. */
    requireKnown(plugin: string): void;
    show(plugin: string): Promise<PluginDetails>;
    setEnabled(plugin: string, enabled: boolean): Promise<void>;
    /** The tools of every build of the plugin that is still stored. */
    toolNames(plugin: string): string[];
    /** Tests each active build that another version of rho made. */
    recheck(signal: AbortSignal): Promise<Rechecked[]>;
  };
  secrets: {
    list(): { name: string; set: boolean; usedBy: string[] }[];
    set(name: string, value: string): Promise<void>;
    remove(name: string): Promise<void>;
  };
  logs: Pick<Journal, "flush" | "read" | "follow" | "crashes" | "crashedPlugins">;
  records: {
    list(): { recording: boolean; records: RecordCount[] };
    setRecording(on: boolean): Promise<void>;
    /** Without a plugin, it clears every plugin's. */
    clear(plugin?: string): Promise<void>;
  };
  trials: {
    tryTool(tool: string, input: Json, trier: Trier): Promise<Tried>;
    testPlugins(plugin: string | undefined, options: Pick<Trier, "by" | "signal">): Promise<Tested>;
  };
}

export function openGenerations(options: GenerationsOptions): Generations {
  const { ctx: events, store, sandbox, checkpoint, unconfined, policy, requireSameProject } = options;
  const { builds, locks, journal } = store;
  const { bounds, env } = sandbox;
  store.onFailure = (task, error) => reportFailure(events, task, error);
  const manager = new GenerationManager(store, events, options.safe);
  const folder = new PluginsFolder(bounds.root, options.folder, locks);
  const [{ active }, { displayPath }] = [manager, folder];
  try {
    folder.removeLockfileDraft();
  } catch (error) {
    reportFailure(events, "removing a draft of rho.lock", error);
  }

  let compiler: Promise<Compiler> | undefined;
  const compile: Compiler["compile"] = async (...args) => {
    // Loaded on first use, since it brings esbuild and the type checker.
    compiler ??= import("../sandbox/compile/compiler.ts").then(({ Compiler }) => new Compiler(sandbox));
    return (await compiler).compile(...args);
  };
  // A program's own tools are reserved too, in the process that has them.
  const builtInTools = (): Set<string> =>
    new Set([
      ...BUILT_IN_TOOLS.keys(),
      ...events.tools().flatMap(({ name, owner }) => (isPluginOwner(owner) ? [] : name)),
    ]);
  const proposer = new Proposer({ store, manager, folder, sandbox, events, compile, builtInTools, requireSameProject });
  const drafts = { folder, builds, active, compile, events };

  const undo = { store, bounds, checkpoint, events };
  const turns = new Turns(store.folder, locks, (slot) => recoverSlot(undo, slot));
  const live: LiveContext = { ...undo, turns, env, unconfined, active, callTool: (...args) => events.call(...args) };
  const openSandbox = (): Sandbox => new Sandbox(bounds, env);
  const rechecker = new Rechecker({ builds, locks, manager, events, displayPath, openSandbox });
  const judge = { store, manager, sandbox, events, displayPath };
  const runner = new Runner({ store, sandbox, live, rechecker, settle: (...run) => settle(judge, ...run) });

  return {
    folder,
    capability: plugins({
      active,
      runner,
      rechecker,
      forget: (buildId) => sandbox.forget(buildId),
      launch: (load) => recoverAtStart(live).then(() => launch(store, manager, load)),
    }),
    takeFileTurn: fileTurns(live),
    active,
    status: () => getStatus(active()),
    follow: (signal) => store.follow(signal),
    setSafeMode: (on) => manager.setSafeMode(on),
    gc: (keep) => store.collect(keep),
    proposals: {
      propose: (options, occasion) => proposer.propose(options, policy, occasion),
      async add(source, options) {
        const added = await (await import("./add/add.ts")).copyPlugin(folder, env, source, options);
        if (added.files.length > 0) events.emit("plugin.added", { plugin: added.plugin, source: added.source });
        // A standing policy was set with the user's own work in mind, not a stranger's.
        return { added, ...(await proposer.propose({ signal: options.signal }, "ask")) };
      },
      watch: async () =>
        new (await import("./propose/watch.ts")).FolderWatcher(folder, events, async (signal) => {
          // A project with no plugins and no folder for them has no problem yet.
          if (existsSync(folder.path) || store.head.slots.size > 0)
            await proposer.propose({ signal }, policy, "watching");
        }),
      review: (signal) =>
        withCurrentReplays(store, sandbox, active, (...now) => reviewProposal(store, displayPath, ...now), signal),
      approve: (choice) => manager.approve(choice),
      reject: (choice) => manager.reject(choice),
      policy: () => policy ?? store.head.policy,
      setPolicy: (standing) => manager.setPolicy(standing),
    },
    history: {
      list: () => listGenerations(store.history),
      after: (generation) => store.history.list(generation),
      diff: (from, to) => diffGenerations(store, displayPath, from, to),
      planRollback: (options) => planRollback(store, active(), options),
      rollback: (options) => rollback({ store, manager, turns, events }, options),
      restore: (plugin, generation) => restore({ store, manager, folder }, plugin, generation),
    },
    plugins: {
      requireKnown: (plugin) => requireKnown(store.history, plugin),
      show: (plugin) => journal.flush().then(() => describePlugin(store, active(), plugin)),
      setEnabled: (plugin, enabled) => manager.setEnabled(plugin, enabled),
      toolNames: (plugin) => builds.toolsOf(plugin),
      recheck: (signal) => rechecker.recheckAll(signal),
    },
    secrets: {
      list: () => listSecrets(active()),
      set: (name, value) => setSecret(store, events, name, value),
      remove: (name) => removeSecret(store, events, name),
    },
    logs: journal,
    records: {
      list: () => ({ recording: store.head.recording, records: store.records.counts() }),
      setRecording: (on) => store.set("recording", Number(on)),
      clear: (plugin) => manager.clearRecords(plugin),
    },
    trials: {
      tryTool: async (...args) => (await import("./trial/trial.ts")).tryTool({ ...drafts, sandbox, live }, ...args),
      testPlugins: async (...args) => (await import("./trial/examples.ts")).testPlugins(drafts, ...args),
    },
    async [Symbol.asyncDispose]() {
      await journal.flush();
      await (await compiler)?.[Symbol.asyncDispose]();
      turns[Symbol.dispose]();
    },
  };
}
