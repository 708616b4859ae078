import type { Failure, Result } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { Event, Events, EventType, Usage } from "./events.ts";

/** Anything that registers with the kernel. All behaviour is a capability. */
export interface Capability {
  name: string;
  setup(ctx: Context): void | Promise<void>;
}

/** What a capability may do. Its scope owns every registration, and undoes them all when it is unloaded. */
export interface Context {
  tool<Input = Json>(tool: Tool<Input>): Disposable;
  /** Vetoes calls of these tools by throwing. Gates run in the order added. */
  gate(tools: readonly string[] | "*", gate: ToolGate): Disposable;
  /** Stands around the run of every tool, once the gates have passed it. The first added is outermost. */
  wrap(wrapper: ToolWrapper): Disposable;
  /** Vetoes a model request by throwing, or lowers its `maxOutputTokens`. */
  gateModel(gate: ModelGate): Disposable;
  on<T extends EventType>(type: T, listener: (event: Event<T>) => unknown): Disposable;
  on(type: "*", listener: (event: Event) => unknown): Disposable;
  /** Prompts go to the newest runtime, which may hand them on to another. */
  runtime(runtime: Runtime): Disposable;
  /** Runs before tools are listed, or that `tool` is looked up, so that registrations can follow state kept elsewhere. */
  refresh(refresh: (tool?: string) => void): Disposable;
  /** Runs when the capability is unloaded. */
  defer(cleanUp: () => void | Promise<void>): void;
  /** A scope of its own for a part of this capability, which can be undone alone. */
  scope(name: string): Context & AsyncDisposable;

  emit<T extends EventType>(type: T, data: Events[T]): void;
  tools(): ToolInfo[];
  /** Oldest first. */
  runtimes(): Runtime[];
  /** The one path of a tool call: validate, gates, run, events. It never rejects. */
  call(tool: string, input: unknown, options?: CallOptions): Promise<Result>;
  /** The one path of a model call: gates, send, events. It rejects when a gate refuses. */
  callModel<T extends ModelReply>(request: ModelRequest, send: (allowed: ModelRequest) => Promise<T>): Promise<T>;
}

/** What those who list a tool may want to know. The kernel reads none of it. Other folders add to it by merging. */
// biome-ignore lint/suspicious/noEmptyInterface: it is filled by declaration merging.
export interface ToolHints {}

export interface ToolInfo {
  name: string;
  description: string;
  /** JSON Schema. A plugin's is untrusted: advertise it, and never run it. */
  parameters: object;
  /** The capability that provides it. */
  owner: string;
  hints?: ToolHints;
}

export interface Tool<Input = Json> extends Omit<ToolInfo, "owner"> {
  /** Replaces the host's validation. Returns the input with its defaults, or throws `invalid_input`. */
  validate?(input: Json, call: Call): Json | Promise<Json>;
  /** A RhoError is an answer with its code. Any other throw is reported as `crashed`. */
  run(input: Input, call: Call): unknown;
  /** Another tool may not call this one. */
  topLevelOnly?: boolean;
  /** It runs elsewhere, and has no effect before `run` has returned. So it is set going while its start is told. */
  remote?: boolean;
  /** Hides a tool of the same name for as long as this one is registered, instead of being refused. */
  shadows?: boolean;
  /** Left out of `tools()`. A call still reaches it, to be told why it can't run. */
  unlisted?: boolean;
}

export interface Call {
  readonly id: number;
  /** The capability whose tool is being called. */
  readonly owner: string;
  /** The capability that calls it. */
  readonly caller: string;
  /** The call that made this one. */
  readonly parent?: Call;
  readonly signal: AbortSignal;
  readonly ask: Ask;
  progress(text: string): void;
}

export interface CallOptions {
  signal?: AbortSignal;
  parent?: Call;
  ask?: Ask;
  /** Hears this call's own progress. */
  progress?(text: string): void;
  /** For what the caller performs by its own means: this runs in place of the registered tool, behind the same gates. */
  standIn?: Tool;
  /** The stand-in only reports what is already under way, which no gate could stop. Its `tool.start` says so. */
  ungated?: boolean;
}

/** Asks a person a yes-or-no question. Resolves to `undefined` when nobody is there to answer. */
export type Ask = (question: string, signal: AbortSignal) => Promise<boolean | undefined>;

export type ToolGate = (action: { tool: string; input: Json }, call: Call) => unknown;
export type ToolWrapper = (action: { tool: string; input: Json }, call: Call, run: () => unknown) => unknown;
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

/** Other folders add to it by merging. */
export interface PromptOptions {
  signal?: AbortSignal;
}

/** Drives an agent. It keeps the conversation from one prompt to the next. */
export interface Runtime {
  name: string;
  /** Its output is the agent's last words. It never rejects. */
  prompt(text: string, options: PromptOptions): Promise<Result>;
}
