// The entry to this folder: it builds the parts, and groups their operations for app/ and the authoring tools.
import type { Json } from "../base/json.ts";
import type { Capability, Context } from "../kernel/capability.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { ActiveGeneration } from "./active.ts";
import type { Added, AddOptions } from "./add/add.ts";
import type { Checkpointer } from "./checkpointer.ts";
import { clearRecords } from "./clear.ts";
import { approve, reject, setEnabled, setPolicy, setSafeMode } from "./decide.ts";
import type { Crash, Rechecked } from "./events.ts";
import { follow, ticks } from "./follow.ts";
import { type Collected, collect } from "./gc.ts";
import { Keeper } from "./keeper.ts";
import type { Policy } from "./lifecycle/policy.ts";
import { type ProposeOptions, Proposer, type Proposing } from "./propose.ts";
import { recheckAll } from "./recheck.ts";
import { plugins } from "./register.ts";
import { type Restored, restore } from "./restore.ts";
import { type Change, diffGenerations, type Review, review } from "./review/review.ts";
import { planRollback, type RollbackOptions, type RollbackPlan, rollback } from "./rollback.ts";
import { fileTurns, type TakeFileTurn } from "./run/file-turns.ts";
import { listSecrets, removeSecret, setSecret } from "./secrets.ts";
import { details, type History, history, type PluginDetails, requireKnown, type Status, status } from "./status.ts";
import type { LogLine } from "./store/journal.ts";
import type { Generation, Head, Store } from "./store/store.ts";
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
  /** Goes once the authoring tools use this entry. */
  keeper: Keeper;
  proposer: Proposer;
  /** Keeps the kernel's tools, gates and subscribers equal to the active generation's. */
  capability: Capability;
  takeFileTurn: TakeFileTurn;
  /** The generation that is active now, whichever process activated it. */
  active(): ActiveGeneration;
  status(): Status;
  /** Yields the state now, and again whenever any process has changed it. */
  follow(signal: AbortSignal): AsyncGenerator<Head>;
  setSafeMode(on: boolean): Promise<void>;
  gc(keep?: number): Promise<Collected>;
  proposals: {
    propose(options: ProposeOptions): Promise<Proposing>;
    /** Copies a plugin into the plugins folder, and proposes it. */
    add(source: string, options: AddOptions): Promise<Added>;
    /** Proposes whatever is in the plugins folder now, and again after each save. */
    watch(): Promise<AsyncDisposable>;
    review(signal?: AbortSignal): Promise<Review>;
    approve(choice: { digest: string; only?: string[]; place?: string }): Promise<unknown>;
    reject(choice: { digest?: string; reason?: string }): Promise<void>;
    /** The policy that applies to this process's proposals. */
    policy(): Policy;
    setPolicy(standing: Policy): Promise<void>;
    /** Removes the half-written rho.lock that a kill during a proposal can leave in the project. */
    removeLockfileDraft(): void;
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
  logs: {
    /** Stores what this process still has in memory. */
    flush(): Promise<void>;
    read(plugin: string): LogLine[];
    follow(plugin: string, signal: AbortSignal): AsyncGenerator<LogLine>;
    crashes(plugin: string): Crash[];
    crashedPlugins(): Set<string>;
  };
  records: {
    list(): { recording: boolean; records: { plugin: string; tool: string; calls: number; bytes: number }[] };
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
  const keeper = new Keeper(options);
  const { store, journal } = keeper;
  const proposer = new Proposer(keeper, options.policy, options.requireSameProject);
  return {
    keeper,
    proposer,
    capability: plugins(keeper),
    takeFileTurn: fileTurns(keeper),
    active: () => keeper.active,
    status: () => status(keeper),
    follow: (signal) => follow(keeper, signal),
    setSafeMode: (on) => setSafeMode(keeper, on),
    gc: (keep) => collect(keeper, keep),
    proposals: {
      propose: (options) => proposer.propose(options),
      add: async (source, options) => (await import("./add/add.ts")).add(keeper, source, options),
      watch: async () => (await import("./watch.ts")).watchFolder(keeper, proposer),
      review: (signal) => review(keeper, signal),
      approve: (choice) => approve(keeper, choice),
      reject: (choice) => reject(keeper, choice),
      policy: () => proposer.policy,
      setPolicy: (policy) => setPolicy(keeper, policy),
      removeLockfileDraft: () => keeper.removeLockfileDraft(),
    },
    history: {
      list: () => history(keeper),
      after: (generation) => store.generations(generation),
      diff: (from, to) => diffGenerations(keeper, from, to),
      planRollback: (options) => planRollback(keeper, options),
      rollback: (options) => rollback(keeper, options),
      restore: (plugin, generation) => restore(keeper, plugin, generation),
    },
    plugins: {
      requireKnown: (plugin) => requireKnown(keeper, plugin),
      show: (plugin) => details(keeper, plugin),
      setEnabled: (plugin, enabled) => setEnabled(keeper, plugin, enabled),
      toolNames: (plugin) => store.builds.toolsOf(plugin),
      recheck: (signal) => recheckAll(keeper, signal),
    },
    secrets: {
      list: () => listSecrets(keeper),
      set: (name, value) => setSecret(keeper, name, value),
      remove: (name) => removeSecret(keeper, name),
    },
    logs: {
      flush: () => journal.flush(),
      read: (plugin) => journal.logs(plugin).map(({ id: _, ...line }) => line),
      async *follow(plugin, signal) {
        let after = 0;
        for await (const _ of ticks(keeper, signal)) {
          for (const { id, ...line } of journal.logs(plugin, after)) {
            after = id;
            yield line;
          }
        }
      },
      crashes: (plugin) => journal.crashes(plugin),
      crashedPlugins: () => journal.crashedPlugins(),
    },
    records: {
      list: () => ({ recording: store.head.recording, records: journal.records.counts() }),
      setRecording: (on) => store.change(() => void store.db.run("UPDATE head SET recording = ?", Number(on))),
      clear: (plugin) => clearRecords(keeper, plugin),
    },
    trials: {
      tryTool: async (...args) => (await import("./trial/trial.ts")).tryTool(keeper, ...args),
      testPlugins: async (...args) => (await import("./trial/examples.ts")).testPlugins(keeper, ...args),
    },
    [Symbol.asyncDispose]: () => keeper[Symbol.asyncDispose](),
  };
}
