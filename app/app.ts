import { setMaxListeners } from "node:events";
import type { ResolveAttachment } from "../agent/attachments/given.ts";
import type { LoopOptions, ModelOptions } from "../agent/options.ts";
import { type Result, RhoError, toFailure } from "../base/errors.ts";
import { validate } from "../base/validate.ts";
import { Checkpoints } from "../capabilities/checkpoints/checkpoints.ts";
import type { McpServers } from "../capabilities/mcp/mcp.ts";
import type { Shell } from "../capabilities/shell/shell.ts";
import { Keeper } from "../generations/keeper.ts";
import { parsePolicy } from "../generations/lifecycle/policy.ts";
import { Proposer } from "../generations/propose.ts";
import { Store } from "../generations/store/store.ts";
import type { Ask, Context, PromptOptions, Runtime } from "../kernel/capability.ts";
import type { Event } from "../kernel/events.ts";
import { Kernel } from "../kernel/kernel.ts";
import { Sandbox } from "../sandbox/sandbox.ts";
import { libraryOf, type Rho, type RhoOptions } from "./library.ts";
import { CredentialFile } from "./models/credentials.ts";
import { ModelKeys } from "./models/keys.ts";
import { Models, type UsersModels } from "./models/models.ts";
import { modelsFileIn } from "./models/models-file.ts";
import { ProjectGuard } from "./project/identity/guard.ts";
import { noteProject, setAsideNotice } from "./project/moved.ts";
import { boundsOf, findProject, type Project, type ProjectOptions } from "./project/project.ts";
import { Accepted } from "./project-settings/accepted.ts";
import type {} from "./project-settings/events.ts";
import { modelFor } from "./project-settings/model.ts";
import type { Prompt } from "./project-settings/prompts.ts";
import { NO_PROJECT_SETTINGS, type ProjectSettings, readProjectSettings } from "./project-settings/settings.ts";
import { expandSlashCommand, slashCommands } from "./project-settings/slash-commands.ts";
import { type Upkeep, upkeepOf } from "./service/upkeep.ts";
import { budgetOf, readSettings } from "./settings.ts";
import { chooseCapabilities } from "./wiring/capabilities.ts";
import { instructionsFor } from "./wiring/instructions.ts";
import { loopOf } from "./wiring/loop.ts";
import { mcpServersOf } from "./wiring/mcp.ts";
import { Redaction } from "./wiring/redaction.ts";
import { type RuntimeOptions, runtimesOf } from "./wiring/runtimes.ts";
import { shellFor } from "./wiring/shell.ts";

/** What rho's own front ends can set, beyond what any program can. */
export interface AppOptions
  extends Omit<RhoOptions, "agent">,
    LoopOptions,
    RuntimeOptions,
    Omit<ModelOptions, "env" | "standsIn" | "modelsFile" | "unfinishedSecretAt"> {
  budgetTokens?: number;
  budgetUsd?: number;
  dailyTokens?: number;
  /** `Infinity` lifts the default. */
  dailyUsd?: number;
  /** The agent will run, so the project's settings, skills and slash commands are read. */
  agent?: boolean;
  /** Goes at the end of the system prompt. */
  systemAppend?: string;
  /** Files for the first prompt. */
  attach?: string[];
  resolveAttachment?: ResolveAttachment;
  unconfined?: boolean;
  /** How long `plugin_wait` waits unless it is told. */
  waitSeconds?: number;
  /** The kinds of the project's commands that the agent runs by itself in a prompt. Both, unless given. */
  hookKinds?: ("hook" | "validation")[];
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
  readonly checkpoints: Checkpoints;
  readonly ctx: Context;
  readonly rho: Rho;
  readonly upkeep: Upkeep;
  readonly accepted: Accepted;
  readonly shell: Shell;
  readonly servers: McpServers;
  readonly models: Models;
  /** Takes the project's secrets and keys, and the models' keys, out of text, or of any JSON value. */
  readonly redact: <T>(value: T) => T;
  /** Has `redact` take this value out too, from now on. */
  readonly keepSecret: (name: string, value: string) => void;
  /** Empty unless rho was opened for the agent. A front end shows its `warnings`. */
  projectSettings: ProjectSettings = NO_PROJECT_SETTINGS;
  /** The names of those that were loaded, in order. */
  capabilities: string[] = [];
  readonly #kernel: Kernel;
  readonly #redaction: Redaction;
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  /** Disposed last to first: the watcher, the capabilities, the keeper, the checkpoints, the sandbox and the store. */
  readonly #parts = new AsyncDisposableStack();
  #closed: Promise<void> | undefined;
  #toAttach: string[];

  private constructor(project: Project, store: Store, users: UsersModels, options: AppOptions) {
    const { safe = false, unconfined = false, ask = async () => undefined, approve } = options;
    const { model, keys } = users;
    this.project = project;
    this.#toAttach = options.attach ?? [];
    this.accepted = new Accepted(project.state);
    this.#parts.use(store);
    const sandbox = this.#parts.use(new Sandbox(boundsOf(project, model.env), model.env));
    this.#redaction = new Redaction(project.root, store, keys);
    this.redact = this.#redaction.redact;
    this.keepSecret = (name, value) => keys.add(name, value);
    this.#kernel = new Kernel({ validate, ask, redact: this.redact });
    this.#redaction.guardTools(this.#kernel.context("secrets"));
    this.ctx = this.#kernel.context("user");
    const guard = new ProjectGuard(this.#kernel.context("project"), project);
    const ctx = this.#kernel.context("plugins");
    this.checkpoints = this.#parts.use(
      new Checkpoints({
        ctx: this.#kernel.context("checkpoints"),
        root: project.root,
        hidden: [project.home],
        state: project.state,
        pluginsFolder: project.folder,
        locks: store.locks,
        redact: this.redact,
      }),
    );
    const { checkpoint } = this.checkpoints;
    this.keeper = this.#parts.use(
      new Keeper({ ctx, store, sandbox, folder: project.folder, safe, unconfined, checkpoint }),
    );
    const { env } = model;
    const settings = readSettings(project.home);
    this.shell = this.#parts.use(shellFor(project, { env, unconfined, settings: settings.shell }));
    this.servers = mcpServersOf(this, settings.mcpServers, ask, options);
    this.#parts.use(this.#kernel);
    this.proposer = new Proposer(this.keeper, approve, guard.require);
    this.models = new Models(this.ctx, users);
    this.rho = libraryOf(this, options.agent ?? false);
    this.upkeep = upkeepOf(this);
    setMaxListeners(0, this.#closing.signal);
  }

  static async open(options: AppOptions): Promise<App> {
    if (options.approve !== undefined) parsePolicy(options.approve);
    const project = findProject(options, process.env);
    const settings = readSettings(project.home);
    const projectSettings = options.agent ? await readProjectSettings(project, settings) : NO_PROJECT_SETTINGS;
    // A model that a flag names is not looked for at the endpoint that the settings give for another.
    const { model, baseUrl } = options.model === undefined ? settings : options;
    const { apiKey, script, onEvent } = options;
    const keys = new ModelKeys(options.credentials ?? new CredentialFile(project.home));
    const modelsFile = modelsFileIn(project.home);
    await keys.gather(modelsFile, process.env, apiKey);
    const thinking = options.thinking ?? projectSettings.thinking ?? settings.thinking;
    const sources = { env: process.env, modelsFile, credentials: keys.store };
    const chosen = { model, baseUrl: options.baseUrl ?? baseUrl, apiKey, thinking, script, ...sources };
    if (options.model === undefined) {
      const { model, warnings } = await modelFor(projectSettings, chosen);
      chosen.model = model;
      projectSettings.warnings.push(...warnings);
    }
    const budget = {
      ...budgetOf(options, settings),
      home: project.home,
      project: { file: projectSettings.file, limits: projectSettings.budget },
    };
    const store = await Store.open(project.state);
    const app = new App(project, store, { model: chosen, keys, budget }, options);
    app.projectSettings = projectSettings;
    const unfinishedSecretAt = app.#redaction.unfinishedAt;
    try {
      noteProject(project);
      if (onEvent) app.ctx.on("*", onEvent);
      const capabilities = chooseCapabilities(options.capabilities ?? [], settings.capabilities, {
        keeper: app.keeper,
        proposer: app.proposer,
        waitSeconds: options.waitSeconds,
        projectSettings: {
          ...projectSettings,
          hooks: projectSettings.hooks.filter(({ kind }) => options.hookKinds?.includes(kind) ?? true),
        },
        accepted: app.accepted,
        shell: app.shell,
        checkpoints: app.checkpoints,
        servers: app.servers,
        web: settings.web,
        ...runtimesOf(app, options, settings, unfinishedSecretAt),
        consult: settings.consult,
        images: settings.images,
        project,
        ask: options.ask ?? (async () => undefined),
        model: { ...chosen, unfinishedSecretAt },
        budget,
        redact: app.redact,
        instructions: instructionsFor(project),
        systemAppend: options.systemAppend,
        loop: loopOf(options, [projectSettings, settings], project, store),
      });
      for (const capability of capabilities) await app.#kernel.load(capability);
      app.capabilities = capabilities.map(({ name }) => name);
      // That capability looks at the store before each call. Without it, a secret set meanwhile would not be redacted.
      if (!capabilities.some(({ name }) => name === "plugins")) app.ctx.refresh(() => void store.head);
      app.keeper.removeLockfileDraft();
      const setAside = project.displaced && setAsideNotice(project);
      if (setAside) app.ctx.emit("project.warning", { message: setAside });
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
    return this.run(work, signal).catch((error) => ({ ok: false, error: toFailure(error, "internal") }));
  }

  /** For what finds the project by itself, such as its audit log and its sessions. */
  get place(): ProjectOptions {
    return { cwd: this.project.root, home: this.project.home, plugins: this.project.folder };
  }

  get runtime(): Runtime | undefined {
    return this.#kernel.runtime;
  }

  /** Names the model that a prompt would use. Throws, saying how to add one, if there is none. */
  modelLabel(): Promise<string> {
    return this.runtime?.label?.() ?? this.models.label();
  }

  prompt(text: string, signal?: AbortSignal, more: Omit<PromptOptions, "signal"> = {}): Promise<Result> {
    return this.attempt(async (stop) => {
      const { runtime } = this.#kernel;
      const starting = runtime && this.servers.start(stop);
      if (starting) await starting;
      const attachments = [...this.#toAttach.map((path) => ({ path })), ...(more.attachments ?? [])];
      using _taken = this.#toAttach.length > 0 ? this.ctx.on("agent.start", () => (this.#toAttach = [])) : undefined;
      if (runtime) return await runtime.prompt(text, { ...more, attachments, signal: stop });
      throw new RhoError("no_runtime", {
        problem: "No capability provides a runtime, so there is no agent.",
        remedy: 'Add "pi-runtime" to the capabilities in your settings.',
      });
    }, signal);
  }

  /** Gives the running prompt more text, which the model reads at its next call. False if none is running. */
  steer(text: string): boolean {
    return this.#kernel.runtime?.steer?.(text) ?? false;
  }

  /** The same, but the model reads it only when it would otherwise stop. */
  followUp(text: string): boolean {
    return this.#kernel.runtime?.followUp?.(text) ?? false;
  }

  /** The slash commands that were discovered, skills among them. */
  slashCommands(): Pick<Prompt, "name" | "description">[] {
    return slashCommands(this.projectSettings).map(({ name, description }) => ({ name, description }));
  }

  /** The prompt that a line such as `/review src` stands for, if it names one of them. */
  slashCommand(line: string): string | undefined {
    return expandSlashCommand(this.projectSettings, line);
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
