import type { Failure, Result } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { Position } from "../base/secrets/json.ts";
import type { Event, Events, EventType, Usage } from "./events.ts";
import type { ToolHints } from "./hints.ts";
import type { Origin } from "./origin.ts";

/** A part of rho that registers with the kernel. All behaviour comes from capabilities. */
export interface Capability {
  name: string;
  setup(ctx: Context): void | Promise<void>;
}

/** What a capability may do. Its scope owns every registration, and undoes them all when it is unloaded. */
export interface Context {
  tool<Input = Json>(tool: Tool<Input>): Disposable;
  /** Adds an unlisted tool that runs only if no other has its name, such as one that says why a tool is missing. */
  fallbackTool<Input = Json>(tool: Tool<Input>): Disposable;
  remoteTools(source: RemoteTools): Disposable;
  /** Vetoes calls of these tools by throwing. Gates run in the order added. */
  gate(tools: readonly string[] | "*", gate: ToolGate): Disposable;
  /** Wraps the run of every tool, after the gates have allowed the call. The first added is outermost. */
  wrap(wrapper: ToolWrapper): Disposable;
  /** Vetoes a model request by throwing, or lowers its `maxOutputTokens`. */
  gateModel(gate: ModelGate): Disposable;
  on<T extends EventType>(type: T, listener: (event: Event<T>) => unknown): Disposable;
  on(type: "*", listener: (event: Event) => unknown): Disposable;
  /** Prompts go to the newest runtime, which may hand them on to another. */
  runtime(runtime: Runtime): Disposable;
  /** Runs `refresh` before each listing and each call, so that it can pick up changes such as a new approval. */
  refresh(refresh: () => void): Disposable;
  /** Runs when the capability is unloaded. */
  defer(cleanUp: () => void | Promise<void>): void;
  /** Returns a child context. Disposing it undoes only its own registrations. */
  scope(name: string): Context & AsyncDisposable;

  emit<T extends EventType>(type: T, data: Events[T]): void;
  tools(): ToolInfo[];
  /** Oldest first. */
  runtimes(): Runtime[];
  /** Calls a tool: checks the origin, validates the input, passes the gates, and runs it. It never rejects. */
  call(tool: string, input: unknown, options?: CallOptions): Promise<Result>;
  readonly external: ExternalCalls;
  /** Passes the model gates, then calls `send`. It rejects when a gate refuses. */
  callModel<T extends ModelReply>(request: ModelRequest, send: (allowed: ModelRequest) => Promise<T>): Promise<T>;
  /**
   * Replaces the secrets in a text or a JSON value. The kernel already does this for events and results. Call it before
   * text is cut or re-encoded, since half a secret can't be recognised later, and for any other output.
   */
  redact<T>(value: T, position?: Position): T;
  /** Returns the index of a trailing part of `text` that could begin a secret, or `text.length` if there is none. */
  unfinishedSecretAt(text: string): number;
}

export interface ToolInfo {
  name: string;
  description: string;
  /** JSON Schema. A plugin's schema is untrusted: show it to models, but never validate with it in the host. */
  parameters: object;
  /** The capability that provides the tool. */
  owner: string;
  hints?: ToolHints;
}

export interface Tool<Input = Json> extends Omit<ToolInfo, "owner"> {
  /** Replaces the host's validation. Returns the input with its defaults, or throws `invalid_input`. */
  validate?(input: Json, call: Call): Json | Promise<Json>;
  /** A RhoError becomes a failed result with its code. Any other throw is reported as `crashed`. */
  run(input: Input, call: Call): unknown;
  /** Another tool may not call this one. */
  topLevelOnly?: boolean;
}

export interface OwnedTool {
  owner: string;
  tool: Tool<never>;
}

/**
 * Tools that run in another process, as plugins' tools do. Each hides a registered tool of the same name. `run` must
 * only send a request, because the kernel calls it before emitting `tool.start`, to overlap the audit write.
 */
export interface RemoteTools {
  find(name: string): OwnedTool | undefined;
  list(): OwnedTool[];
}

export interface Call {
  readonly id: number;
  /** The capability whose tool is being called. */
  readonly owner: string;
  readonly hints: ToolHints;
  /** The capability that makes the call. */
  readonly caller: string;
  readonly origin: Origin;
  /** The call that made this one. */
  readonly parent?: Call;
  readonly signal: AbortSignal;
  readonly ask: Ask;
  progress(text: string): void;
}

export interface CallOptions {
  /** Makes this a nested call. It inherits the parent's origin, signal and `ask`, unless they are given here. */
  parent?: Call;
  /** In a nested call, the parent's origin still limits which tools may be called. */
  origin?: Origin;
  signal?: AbortSignal;
  ask?: Ask;
  /** Receives this call's own progress. */
  progress?(text: string): void;
  /** Receives the call as soon as it exists, before any check. */
  onCreated?(call: Call): void;
}

/** Passes an outside agent's actions, such as Claude Code's, through the kernel. `run` stands in for the tool. */
export interface ExternalCalls {
  /** Checks an action that is waiting for permission, and calls `run` only if the origin and the gates allow it. */
  call(action: Action<unknown>, run: (call: Call) => unknown, options: CallOptions): Promise<Result>;
  /** Records an action that is already running, which no gate could stop. */
  record(action: Action<unknown>, run: (call: Call) => unknown, options: CallOptions): Promise<Result>;
}

export interface Action<Input = Json> {
  tool: string;
  input: Input;
}

/** Asks a person a yes-or-no question. Resolves to `undefined` when nobody is there to answer. */
export type Ask = (question: string, signal: AbortSignal) => Promise<boolean | undefined>;

export type ToolGate = (action: Action, call: Call) => unknown;
export type ToolWrapper = (action: Action, call: Call, run: () => unknown) => unknown;
export type ModelGate = (request: ModelRequest & { readonly id: number }) => unknown;

export interface ModelRequest {
  readonly model: string;
  /** An estimate, made before sending. */
  readonly inputTokens: number;
  maxOutputTokens: number;
}

export interface ModelReply {
  usage: Usage;
  error?: Failure;
}

export interface PromptOptions {
  signal?: AbortSignal;
}

/** Drives an agent, and keeps its conversation from one prompt to the next. */
export interface Runtime {
  name: string;
  /** The result's output is the agent's final reply. Never rejects. */
  prompt(text: string, options: PromptOptions): Promise<Result>;
}
