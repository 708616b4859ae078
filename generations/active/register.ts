import { cancelled } from "../../base/abort.ts";
import { RhoError } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import type { Call, Capability, Context, OwnedTool, RemoteTools, Tool } from "../../kernel/capability.ts";
import { toAdvertisedSchema } from "../../sandbox/advertise.ts";
import { declaresTrait } from "../../sandbox/permissions.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Slot } from "../lifecycle/state.ts";
import { recoverAtStart } from "../run/recover.ts";
import type { Runner } from "../run/runner.ts";
import { Subscribers } from "../run/subscribers.ts";
import type { StoredBuild } from "../store/builds.ts";
import type { ActiveGeneration } from "./active.ts";
import { launch } from "./launch.ts";
import { pausedError, type Rechecker } from "./recheck.ts";

/** Added to a plugin's time limit for the kernel's deadline, to leave time to wait for a worker or a lock. */
const QUEUE_MS = 600_000;

const MAX_SHOWN_CHARS = 2000;
const OWNER = "plugin:";
export const isPluginOwner = (owner: string): boolean => owner.startsWith(OWNER);
export const toPluginName = (owner: string): string => owner.slice(OWNER.length);

/** Asks a person to allow a call whose gate can't run, so that pausing a plugin doesn't unblock what it guarded. */
async function askInPlaceOfGate(
  plugin: string,
  why: string,
  action: { tool: string; input: unknown },
  call: Call,
): Promise<void> {
  const situation = `The gate that "${plugin}" keeps on ${action.tool} is not running. ${why}`;
  const input = JSON.stringify(action.input);
  const unseen = input.length - MAX_SHOWN_CHARS;
  const warning = unseen > 0 ? `\nThe input is too long to show: you won't see its last ${unseen} characters.` : "";
  const question = `${situation}${warning}\nAllow ${action.tool} ${clip(input, MAX_SHOWN_CHARS)}?`;
  const answer = await call.ask(question, call.signal);
  if (call.signal.aborted) throw cancelled();
  if (answer) return;
  if (answer === false) throw new RhoError("vetoed", { problem: `A person refused this call of ${action.tool}.` });
  throw new RhoError("needs_approval", {
    problem: `${situation} A person must allow each call, and nobody is here to ask.`,
    remedy: "Call it from a terminal, bring the gate back, or approve its removal.",
  });
}

type DeclaredTool = StoredBuild["declaration"]["tools"][number];

/** The state from which a plugin's tools, gates and subscribers were registered. */
interface Registration {
  plugin: string;
  slot: Slot;
  build: StoredBuild | undefined;
  stopped: string | undefined;
  /** Owns the plugin's gates, subscribers and fallback tools, if it has any. */
  scope?: AsyncDisposable;
}

const isUnchanged = (a: Registration, b: Registration | undefined): boolean =>
  b !== undefined &&
  a.stopped === b.stopped &&
  (a.slot === b.slot ||
    (a.slot.build?.id === b.slot.build?.id && String(a.slot.lostGates) === String(b.slot.lostGates)));

/** Whether the plugin is running and has no gate or subscriber. Such a plugin needs no scope in the kernel. */
const hasOnlyTools = ({ slot, build, stopped }: Registration): boolean =>
  build !== undefined &&
  !stopped &&
  slot.lostGates.length + build.declaration.gates.length + build.declaration.subscriptions.length === 0;

const runningTools = ({ build, stopped }: Registration): DeclaredTool[] =>
  build && !stopped ? build.declaration.tools : [];

interface PluginsOptions extends Dependencies<"store" | "manager" | "sandbox" | "callLocks" | "events"> {
  runner: Runner;
  rechecker: Rechecker;
}

/** Keeps the kernel's tools, gates and subscribers equal to the active generation's. Running calls keep their build. */
class Registrar implements RemoteTools {
  readonly #ctx: Context;
  readonly #options: PluginsOptions;
  readonly subscribers: Subscribers;
  readonly #registered = new Map<string, Registration>();
  /** The running plugins' tools, by name. Each is created when it is first looked up. */
  readonly #tools = new Map<string, { build: StoredBuild; declared: DeclaredTool; created?: OwnedTool }>();
  #active: ActiveGeneration | undefined;

  constructor(ctx: Context, options: PluginsOptions) {
    this.#ctx = ctx;
    this.#options = options;
    this.subscribers = new Subscribers(options.runner, { manager: options.manager, events: ctx });
  }

  sync(): void {
    const active = this.#options.manager.active();
    const isSame = active.builds === this.#active?.builds;
    this.#active = active;
    if (isSame) return;
    const stale: Registration[] = [];
    active.head.slots.forEach((slot, plugin) => {
      const next = { plugin, slot, build: active.builds.get(plugin), stopped: active.stopped(plugin) };
      if (!isUnchanged(next, this.#registered.get(plugin))) stale.push(next);
    });
    // Every old tool is removed before any new one is added, since a name can move from one plugin to another.
    for (const { plugin } of stale) {
      const old = this.#registered.get(plugin);
      if (!old) continue;
      for (const { name } of runningTools(old)) this.#tools.delete(name);
      void old.scope?.[Symbol.asyncDispose]();
      if (old.slot.build) this.#options.sandbox.forget(old.slot.build.id);
    }
    for (const next of stale) {
      this.#registered.set(next.plugin, next);
      const { build } = next;
      if (build) for (const declared of runningTools(next)) this.#tools.set(declared.name, { build, declared });
      if (!hasOnlyTools(next)) next.scope = this.#createScope(next);
    }
  }

  find(name: string): OwnedTool | undefined {
    const entry = this.#tools.get(name);
    if (entry) entry.created ??= this.#createTool(entry.build, entry.declared);
    return entry?.created;
  }

  list(): OwnedTool[] {
    return [...this.#tools.keys()].flatMap((name) => this.find(name) ?? []);
  }

  #whyPaused(plugin: string): string | undefined {
    return this.#active?.paused(plugin, Date.now());
  }

  #createTool(build: StoredBuild, { name, description, parameters }: DeclaredTool): OwnedTool {
    const { name: plugin, permissions, limits } = build.declaration;
    const { runner } = this.#options;
    const exclusive = declaresTrait(permissions, "writes", "delegates");
    const timeoutMs = limits.timeoutMs + QUEUE_MS;
    let shown: object | undefined;
    const tool: Tool = {
      name,
      description,
      get parameters() {
        shown ??= toAdvertisedSchema(parameters); // Computed lazily, since most commands never list tools.
        return shown;
      },
      hints: { writes: "checkpointed", exclusive, timeoutMs, searchable: true, pictures: true },
      validate: (input, call) => {
        const reason = this.#whyPaused(plugin);
        if (reason) throw pausedError(plugin, reason);
        return runner.admit(build, parameters, input, call);
      },
      run: (input, call) => runner.tool(build, name, input, call),
    };
    return { owner: OWNER + plugin, tool };
  }

  #createScope({ plugin, slot, build, stopped }: Registration): AsyncDisposable {
    const scope = this.#ctx.scope(OWNER + plugin);
    if (stopped) registerStopped(scope, plugin, slot, stopped);
    else if (build) this.#addGatesAndSubscribers(scope, build);
    const why = "It was lost when a crash reverted the plugin.";
    if (slot.lostGates.length > 0)
      scope.gate(slot.lostGates, (action, call) => askInPlaceOfGate(plugin, why, action, call));
    return scope;
  }

  #addGatesAndSubscribers(scope: Context, build: StoredBuild): void {
    const { name: plugin, gates, subscriptions } = build.declaration;
    for (const [index, gate] of gates.entries()) {
      scope.gate(gate.tools, (action, call) => {
        const reason = this.#whyPaused(plugin);
        return reason
          ? askInPlaceOfGate(plugin, reason, action, call)
          : this.#options.runner.gate(build, index, action, call);
      });
    }
    for (const [index, { type }] of subscriptions.entries()) {
      scope.on(type, (event) => this.subscribers.enqueue(build, index, event));
    }
  }
}

/** Registers a plugin that doesn't run: its tools fail with the reason, and its gates ask a person. */
function registerStopped(scope: Context, plugin: string, { build, lostGates }: Slot, reason: string): void {
  const refuse = (): never => {
    throw pausedError(plugin, reason);
  };
  for (const name of build?.tools ?? [])
    scope.fallbackTool({ name, description: "", parameters: {}, validate: refuse, run: refuse });
  const gated = build?.gated.filter((tool) => !lostGates.includes(tool)) ?? [];
  if (gated.length > 0) scope.gate(gated, (action, call) => askInPlaceOfGate(plugin, reason, action, call));
}

/** Creates the capability that offers the active generation's plugins to the kernel. */
export const createPluginsCapability = (options: PluginsOptions): Capability => ({
  name: "plugins",
  async setup(ctx) {
    const registrar = new Registrar(ctx, options);
    ctx.defer(() => registrar.subscribers.drain());
    ctx.remoteTools(registrar);
    // This listener comes before any plugin's, so that a new generation's own subscribers receive the event.
    ctx.on("generation.activated", () => registrar.sync());
    await recoverAtStart(options);
    await launch(options, () => registrar.sync());
    ctx.refresh(() => registrar.sync());
    options.rechecker.startInBackground(ctx);
  },
});
