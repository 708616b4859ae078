import { setMaxListeners } from "node:events";
import { chooseModel } from "../agent/choose-model.ts";
import type { ModelOptions } from "../agent/options.ts";
import { Keeper } from "../generations/keeper.ts";
import { parsePolicy } from "../generations/lifecycle/policy.ts";
import { Proposer } from "../generations/propose.ts";
import { Store } from "../generations/store/store.ts";
import type { Ask, Context } from "../kernel/capability.ts";
import { failureOf, type Result, RhoError } from "../kernel/errors.ts";
import type { Event } from "../kernel/events.ts";
import { Kernel } from "../kernel/kernel.ts";
import { Sandbox } from "../sandbox/host/sandbox.ts";
import { validate } from "../sandbox/validate.ts";
import { chooseCapabilities } from "./capabilities.ts";
import { libraryOf, type Rho, type RhoOptions } from "./library.ts";
import { noteRoot } from "./moved.ts";
import { boundsOf, findProject, type Project } from "./project.ts";
import { readSettings } from "./settings.ts";
import { type Upkeep, upkeepOf } from "./upkeep.ts";

/** What rho's own front ends can set, beyond what any program can. */
export interface AppOptions extends RhoOptions, Omit<ModelOptions, "env"> {
  budgetTokens?: number;
  unconfined?: boolean;
  ask?: Ask;
  /** Hears every event, from before the first capability loads. */
  onEvent?(event: Event): void;
}

const closed = (): RhoError => new RhoError("cancelled", { problem: "rho is closed." });

/** One running rho, wired together. Front ends use it; programs get only its `rho`. */
export class App implements AsyncDisposable {
  readonly project: Project;
  readonly keeper: Keeper;
  readonly proposer: Proposer;
  readonly ctx: Context;
  readonly rho: Rho;
  readonly upkeep: Upkeep;
  readonly #kernel: Kernel;
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  /** Disposed last to first: the watcher, the capabilities, the keeper, the sandbox and the store. */
  readonly #parts = new AsyncDisposableStack();
  readonly #model: ModelOptions;
  #closed: Promise<void> | undefined;

  private constructor(project: Project, store: Store, model: ModelOptions, options: AppOptions) {
    const { safe = false, unconfined = false, ask = async () => undefined, approve } = options;
    this.project = project;
    this.#model = model;
    this.#parts.use(store);
    const sandbox = this.#parts.use(new Sandbox(boundsOf(project, model.env), model.env));
    this.#kernel = new Kernel({ validate, ask, redact: (result) => store.lastHead.redactor.json(result) });
    this.ctx = this.#kernel.context("user");
    const ctx = this.#kernel.context("plugins");
    this.keeper = this.#parts.use(new Keeper({ ctx, store, sandbox, folder: project.folder, safe, unconfined }));
    this.#parts.use(this.#kernel);
    this.proposer = new Proposer(this.keeper, approve);
    this.rho = libraryOf(this);
    this.upkeep = upkeepOf(this);
    setMaxListeners(0, this.#closing.signal);
  }

  static async open(options: AppOptions): Promise<App> {
    if (options.approve !== undefined) parsePolicy(options.approve);
    const project = findProject(options, process.env);
    const settings = readSettings(project.home);
    // A model that a flag names is not looked for at the endpoint that the settings give for another.
    const { model, baseUrl } = options.model === undefined ? settings : options;
    const { apiKey, script, onEvent } = options;
    const chosen = { model, baseUrl: options.baseUrl ?? baseUrl, apiKey, script, env: process.env };
    const store = await Store.open(project.state);
    const app = new App(project, store, chosen, options);
    try {
      noteRoot(project);
      if (onEvent) app.ctx.on("*", onEvent);
      const capabilities = chooseCapabilities(options.capabilities ?? [], settings.capabilities, {
        keeper: app.keeper,
        proposer: app.proposer,
        model: chosen,
        budgetTokens: options.budgetTokens ?? settings.budgetTokens,
        redact: (text) => store.lastHead.redactor.text(text),
      });
      for (const capability of capabilities) await app.#kernel.load(capability);
      await app.keeper.writeLockfile();
      if (options.watch) await app.watch();
      return app;
    } catch (error) {
      await app.close();
      throw error;
    }
  }

  /** Hot-reloads the plugins folder until rho closes. */
  async watch(): Promise<void> {
    const { watchFolder } = await import("../generations/watch.ts");
    this.#parts.use(await watchFolder(this.keeper, this.proposer));
  }

  /** Does work that closing must stop and wait for. Its signal aborts with `signal` too. */
  async run<T>(work: (signal: AbortSignal) => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    const closing = this.#closing.signal;
    closing.throwIfAborted();
    if (signal && !(signal instanceof AbortSignal)) {
      throw new RhoError("invalid_input", {
        problem: '"signal" is not an AbortSignal.',
        remedy: "Pass a controller's `signal`.",
      });
    }
    const either = signal ? AbortSignal.any([signal, closing]) : closing;
    const running = Promise.try(work, either);
    this.#running.add(running);
    try {
      return await running;
    } catch (error) {
      if (error instanceof RhoError || !either.aborted) throw error;
      throw new RhoError("cancelled", { problem: "It was cancelled." });
    } finally {
      this.#running.delete(running);
    }
  }

  /** The same, for work whose failure is a result. */
  attempt(work: (signal: AbortSignal) => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    return this.run(work, signal).catch((error) => ({ ok: false, error: failureOf(error, "internal") }));
  }

  /** Names the model that a prompt would use. Throws, saying how to add one, if there is none. */
  modelLabel(): string {
    return chooseModel(this.#model).label;
  }

  prompt(text: string, signal?: AbortSignal): Promise<Result> {
    return this.attempt(async (stop) => {
      const { runtime } = this.#kernel;
      if (runtime) return runtime.prompt(text, { signal: stop });
      throw new RhoError("no_runtime", {
        problem: "No capability provides a runtime, so there is no agent.",
        remedy: 'Add "pi-runtime" to the capabilities in your settings.',
      });
    }, signal);
  }

  close(): Promise<void> {
    this.#closing.abort(closed());
    this.#closed ??= Promise.allSettled(this.#running).then(() => this.#parts.disposeAsync());
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
