/** The contract between rho and a plugin, version 1.0.0. */
declare module "rho:plugin" {
  import type { Static, TSchema } from "typebox";

  export * as Type from "typebox/type";
  export type { Static };

  /** An expected failure. The call fails with this message, and it doesn't count as a crash. */
  export class ToolError extends Error {}

  export function defineCapability(capability: Capability): Capability;

  // biome-ignore lint/suspicious/noExplicitAny: where the author names no type, everyday code should still compile.
  type Untyped = any;

  interface Capability {
    /** The name of the plugin's file or folder. */
    name: string;
    /** A semantic version, such as "1.0.0". */
    version: string;
    description: string;
    /** Nothing is allowed unless it is declared here and approved. */
    permissions?: Permissions;
    /** 10,000 ms and 128 MB by default. Going above a default counts as a permission. */
    limits?: { timeoutMs?: number; memoryMb?: number };
    /** Semver ranges for other plugins. The key `rho` is for the version of this contract. */
    requires?: Readonly<Record<string, string>>;
    /** Registers tools, gates and subscribers. It runs with no permissions. */
    setup(ctx: Context): unknown;
  }

  interface Permissions {
    /** Globs under the project's root. Wildcards never match a leading dot. */
    read?: readonly string[];
    /** Globs under the project's root. `write` does not imply `read`. */
    write?: readonly string[];
    /**
     * What requests may reach: "GET api.github.com/repos/**", "GET,POST example.com", "*.example.com". A HOST:PORT with
     * no method or path also allows sockets.
     */
    net?: readonly string[];
    /** Each secret's name, and the hosts that it may be sent to. */
    secrets?: Readonly<Record<string, readonly string[]>>;
    /** Secrets whose value `call.secretValue` may read. */
    secretValues?: readonly string[];
    /** Programs that `call.exec` may run. */
    exec?: readonly string[];
    /** Tools that `call.tool` may call. */
    tools?: readonly string[];
  }

  export interface Context {
    tool<const Schema extends TSchema>(tool: Tool<Schema>): void;
    /** Vetoes calls of these tools by throwing a ToolError. */
    gate(
      tools: readonly string[],
      gate: (action: { tool: string; input: Untyped }, call: Omit<Call, "tool">) => unknown,
      examples?: readonly GateExample[],
    ): void;
    on<Type extends keyof Events>(
      type: Type,
      listener: (event: Events[Type], call: Omit<Call, "tool">) => unknown,
    ): void;
  }

  interface Events {
    "tool.start": { tool: string; input: Untyped };
    "tool.end": { tool: string; ok: boolean; durationMs: number };
    "generation.activated": { generation: number };
  }

  /** TypeBox's builders give exact types. Plain JSON Schema is checked when the tool is called. */
  type Input<Schema extends TSchema> = Schema extends { "~kind": string } ? Static<Schema> : Untyped;

  interface Tool<Schema extends TSchema> {
    /** Matches [a-z][a-z0-9_]{0,63}. */
    name: string;
    description: string;
    /** `Type.Object({ ... })`, or plain JSON Schema for an object. */
    parameters: Schema;
    /** A screen returns a `View`, and gets a page in the console and a command in the terminal. */
    screen?: boolean;
    /** The tool's tests, which run when it is proposed. At least one is needed. */
    examples: readonly Example[];
    /** Returns a string or any JSON value. A value that JSON would change, such as a Set or NaN, crashes the call. */
    run(input: Input<Schema>, call: Call): unknown;
  }

  /** A result that is shown to a person. Forms and buttons call this plugin's own tools. */
  export interface View {
    title?: string;
    view: readonly Block[];
  }

  export type Block =
    | { type: "text" | "markdown"; text: string }
    | { type: "table"; title?: string; columns: readonly string[]; rows: readonly (readonly Cell[])[] }
    | { type: "figures"; items: readonly { label: string; value: string | number; note?: string }[] }
    | {
        type: "chart";
        kind: "line" | "bar";
        title?: string;
        labels: readonly string[];
        /** Each series has one value for each label. */
        series: readonly { name: string; values: readonly (number | null)[] }[];
      }
    /** A form shows the tool's parameters, or only `fields`. `input` gives the initial values, and those not shown. */
    | { type: "form"; tool: string; title?: string; label?: string; input?: object; fields?: readonly string[] }
    | Button;

  export type Cell = string | number | boolean | null | Button;

  interface Button {
    type: "button";
    label: string;
    tool: string;
    input?: object;
    /** A question that the person must confirm before the call. */
    confirm?: string;
  }

  /** What an example runs with, in place of real effects. Each run starts from a fresh copy. */
  interface ExampleSetup {
    name?: string;
    /** Maps each path to its content. `{ sql }` is a SQLite database, as the statements that make it. */
    files?: Readonly<Record<string, string | Uint8Array | { sql: string } | undefined>>;
    /** Maps each URL to its response. A body that is not text is sent as JSON. */
    responses?: Readonly<
      Record<string, { status?: number; headers?: Readonly<Record<string, string>>; body?: unknown } | undefined>
    >;
    /** Maps each command, as the program and its arguments joined by spaces, to its result. */
    commands?: Readonly<Record<string, { code?: number; stdout?: string; stderr?: string } | undefined>>;
    /** Maps each tool's name to its output. */
    tools?: Readonly<Record<string, unknown>>;
    storage?: Readonly<Record<string, unknown>>;
    /** An ISO time at which the clock starts. */
    now?: string;
    /** Defaults to "UTC" on every machine. */
    timeZone?: string;
    /** Defaults to "en-US" on every machine. */
    locale?: string;
    /** Part of the message that the call should fail with. */
    error?: string;
    /** Maps each path to the text that the file should hold afterwards. */
    written?: Readonly<Record<string, string | undefined>>;
  }

  interface Example extends ExampleSetup {
    input?: unknown;
    /** Objects match as a subset, also inside arrays. All else matches exactly. */
    output?: unknown;
  }

  interface GateExample extends ExampleSetup {
    tool: string;
    input?: unknown;
  }

  export interface Call {
    /** The plugin's own key-value store. A call's writes commit together, and only if it succeeds. */
    storage: {
      get<T = Untyped>(key: string): Promise<T | undefined>;
      /** Throws if JSON would change the value. */
      set(key: string, value: unknown): Promise<void>;
      delete(key: string): Promise<void>;
      /** Lists the keys, sorted. */
      list(prefix?: string): Promise<string[]>;
      entries<T = Untyped>(prefix?: string): Promise<[string, T][]>;
    };
    /** Aborts when the call is cancelled. */
    signal: AbortSignal;
    progress(text: string): void;
    /** A placeholder, which rho swaps for the secret in the headers and URL of requests to the secret's hosts. */
    secret(name: string): string;
    /** The secret itself, for a database password or a signing key. An example gets a placeholder. */
    secretValue(name: string): string;
    /** Runs a program, with no shell. Resolves whatever its exit code. */
    exec(
      program: string,
      args?: readonly string[],
      options?: { cwd?: string; stdin?: string | Uint8Array },
    ): Promise<{ code: number; stdout: string; stderr: string }>;
    /** Calls another tool. Resolves to its output, or throws its error. */
    tool<T = Untyped>(name: string, input?: unknown): Promise<T>;
  }
}
