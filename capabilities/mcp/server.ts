import type { Tool as McpTool } from "@modelcontextprotocol/client";
import { cancelled, unlessAborted } from "../../base/abort.ts";
import { errorCode, errorMessage, RhoError, toFailure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { Redactor } from "../../base/secrets/redactor.ts";
import { validate } from "../../base/validate.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { serializeInput } from "../../sandbox/json.ts";
import { hostCanValidate } from "../../sandbox/pool/plain-schema.ts";
import { Connection } from "./connection.ts";
import { toOutput } from "./content.ts";
import { toolNames } from "./names.ts";
import type { McpOptions, Source } from "./options.ts";
import { launchAsUser } from "./pipes.ts";
import { expandVariables, unavailable } from "./settings.ts";

const DEFAULT_TIMEOUT_MS = 300_000;
/** Added to a call's timeout, in case the server has to be started again. */
const RESTART_MS = 120_000;
const MAX_TOOLS = 500;
const MAX_DESCRIPTION_CHARS = 4000;
const MAX_SCHEMA_CHARS = 64_000;

// Boundary: server -> host. A schema that is faulty, or could be slow to check, is left for the server to apply.
function validateInput(schema: object, input: Json): Json {
  const object = validate({ type: "object" }, input);
  try {
    if (!hostCanValidate(schema, serializeInput(object).length)) return object;
    const filled = validate(schema, object);
    // If a default may have been rounded (an integer beyond 2^53), the server is left to fill in the defaults.
    return describeJsonLoss(filled, "input") ? object : filled;
  } catch (error) {
    if (error instanceof RhoError) throw error;
    return object;
  }
}

/** One server's tools. They stay registered when it dies, and the next call starts it again. */
export class Server {
  readonly prefix: string;
  hasListed = false;
  readonly #ctx: Context;
  readonly #source: Source;
  readonly #options: McpOptions;
  readonly #subject: string;
  readonly #closing = new AbortController();
  readonly #registered = new Map<string, { json: string; handle: Disposable }>();
  /** Every connection that is not yet closed, which `close` waits for. */
  readonly #open = new Set<Connection>();
  #connecting: Promise<Connection> | undefined;
  #current: Connection | undefined;
  #listing: Promise<void> = Promise.resolve();
  #isListQueued = false;
  #redactor = new Redactor(new Map());

  constructor(ctx: Context, prefix: string, source: Source, options: McpOptions) {
    this.prefix = prefix;
    this.#ctx = ctx;
    this.#source = source;
    this.#options = options;
    this.#subject = `The MCP server ${JSON.stringify(source.name)}`;
  }

  report(error: unknown): void {
    this.#ctx.emit("mcp.failed", { server: this.#source.name, error: toFailure(error, "mcp_unavailable") });
  }

  async requireAccepted(signal: AbortSignal): Promise<void> {
    if ((await this.#source.isAccepted?.(signal)) ?? true) return;
    throw new RhoError("needs_approval", {
      problem: `${this.#subject} is the project's, and no person has accepted it.`,
      remedy: "Start rho on a terminal to be asked.",
    });
  }

  /** Connects if need be. Other calls may wait for the same connection, so `signal` ends only this wait. */
  async ready(signal: AbortSignal): Promise<Connection> {
    this.#connecting ??= this.#connect().catch((error) => {
      this.#connecting = undefined;
      throw error;
    });
    const connection = await unlessAborted(this.#connecting, signal, 0);
    if (!connection) throw cancelled();
    return connection;
  }

  async #connect(): Promise<Connection> {
    const { root, env } = this.#options;
    let connection: Connection | undefined;
    try {
      const { settings, secrets } = expandVariables(this.#source.settings, env);
      this.#redactor = new Redactor(secrets);
      const opening: Connection = new Connection({
        settings,
        env,
        launch: this.#source.launch ?? launchAsUser(root, env),
        redact: (text) => this.#ctx.redact(this.#redactor.text(text)),
        onToolsChanged: () => this.#listAgain(opening),
        onClosed: () => this.#onLost(opening, opening.explain()),
      });
      connection = opening;
      this.#open.add(opening);
      await opening.open(this.#closing.signal);
      this.#syncTools(await opening.tools(this.#closing.signal));
      this.#current = opening;
      return opening;
    } catch (error) {
      const why = connection?.explain(error) ?? errorMessage(error);
      if (connection) await this.#release(connection);
      throw unavailable(`${this.#subject} did not start: ${why}`);
    }
  }

  async #release(connection: Connection): Promise<void> {
    await connection.close();
    this.#open.delete(connection);
  }

  #onLost(connection: Connection, why: string): void {
    if (this.#current !== connection) return;
    [this.#current, this.#connecting] = [undefined, undefined];
    void this.#release(connection);
    this.report(unavailable(`${this.#subject} has stopped: ${why}`));
  }

  /** Lists the tools again. However often a server reports a change, at most one listing runs and one waits. */
  #listAgain(connection: Connection): void {
    if (this.#isListQueued) return;
    this.#isListQueued = true;
    const { signal } = this.#closing;
    this.#listing = Promise.allSettled([this.#listing, this.#connecting])
      .then(async () => {
        this.#isListQueued = false;
        if (this.#current === connection) this.#syncTools(await connection.tools(signal));
      })
      .catch((error) => {
        if (this.#current === connection)
          this.report(unavailable(`${this.#subject} can't list: ${connection.explain(error)}`));
      });
  }

  /** Updates the registered tools to match the server's list, and emits `mcp.tools` if any changed. */
  #syncTools(listed: McpTool[]): void {
    if (this.#closing.signal.aborted) return;
    const usable = listed.filter(({ inputSchema }) => JSON.stringify(inputSchema).length <= MAX_SCHEMA_CHARS);
    const tools = new Map(usable.slice(0, MAX_TOOLS).map((tool) => [tool.name, tool]));
    const wanted = new Map([...toolNames(this.prefix, [...tools.keys()])].map(([own, name]) => [name, tools.get(own)]));
    let hasChanged = !this.hasListed;
    for (const [name, { json, handle }] of this.#registered) {
      if (json === JSON.stringify(wanted.get(name))) continue;
      handle[Symbol.dispose]();
      this.#registered.delete(name);
      hasChanged = true;
    }
    for (const [name, tool] of wanted) {
      if (!tool || this.#registered.has(name)) continue;
      this.#registered.set(name, { json: JSON.stringify(tool), handle: this.#registerTool(name, tool) });
      hasChanged = true;
    }
    this.hasListed = true;
    if (!hasChanged) return;
    this.#ctx.emit("mcp.tools", { server: this.#source.name, tools: [...wanted.keys()] });
    if (tools.size === listed.length) return;
    const limits = `${MAX_TOOLS} tools, each with its own name and a schema of up to ${MAX_SCHEMA_CHARS} characters`;
    const leftOut = listed.length - tools.size;
    this.report(unavailable(`${this.#subject} has ${leftOut} tools that are left out. It may have ${limits}.`));
  }

  #registerTool(name: string, tool: McpTool): Disposable {
    const { timeoutMs = DEFAULT_TIMEOUT_MS } = this.#source.settings;
    const { inputSchema, description = tool.title ?? tool.name, annotations } = tool;
    return this.#ctx.tool({
      name,
      description: this.#redactor.text(description).slice(0, MAX_DESCRIPTION_CHARS).toWellFormed(),
      parameters: inputSchema,
      hints: {
        pictures: true,
        searchable: true,
        runsPrograms: true,
        exclusive: !annotations?.readOnlyHint,
        timeoutMs: timeoutMs + RESTART_MS,
      },
      // What a server can do is unknown, so no review could say what a plugin gains by calling it.
      topLevelOnly: true,
      validate: (input) => validateInput(inputSchema, input),
      run: (input, call) => this.#call(tool.name, input, timeoutMs, call),
    });
  }

  async #call(name: string, input: Json, timeoutMs: number, call: Call): Promise<unknown> {
    const connection = await this.ready(call.signal);
    try {
      const result = await connection.call(name, input, timeoutMs, call);
      // Wait for any new listing, so that tools that this call added are in the next model request.
      await unlessAborted(this.#listing, call.signal);
      return toOutput(result, (text) => this.#redactor.text(text));
    } catch (error) {
      if (errorCode(error) !== "mcp_unavailable") throw error;
      this.#onLost(connection, errorMessage(error));
      throw unavailable(
        `${this.#subject} failed during the call: ${errorMessage(error)}`,
        "The call may have taken effect. The next one connects again.",
      );
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#current = undefined;
    await Promise.all([...this.#open].map((connection) => connection.close()));
    await Promise.allSettled([this.#connecting, this.#listing]);
  }
}
