import { addAbortListener } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import {
  type ClientConnection,
  type ContentBlock,
  client,
  type McpServerStdio,
  type NewSessionResponse,
  PROTOCOL_VERSION,
  type PromptResponse,
  RequestError,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
  type ToolCallUpdate,
} from "@agentclientprotocol/sdk/unstable";
import { CANCELLED } from "../../base/abort.ts";
import { errorMessage, RhoError, toError } from "../../base/errors.ts";
import { rhoVersion } from "../../base/installation.ts";
import type { Context } from "../../kernel/capability.ts";
import { SERVER } from "./actions.ts";
import { prepareLaunch, unavailable } from "./locate.ts";
import type { AcpOptions, DrivenAgent } from "./options.ts";
import { unwrapRequest, withExtension } from "./pi.ts";
import { Program } from "./program.ts";
import type { AgentSpec } from "./settings.ts";

const START_TIMEOUT_MS = 60_000;
/** How long an agent has to end its turn after it is cancelled. */
const CANCEL_MS = 2000;
/** The names that agents use for the mode in which they ask before they act. */
const ASKING_MODES = ["default", "read-only"];
const SIGN_IN = RequestError.authRequired().code;

/** Every agent supports MCP servers on stdio, so this script poses as one and relays to rho's Unix socket. */
const BRIDGE = `const s = require("net").connect(process.argv[1]); process.stdin.pipe(s).on("close", process.exit).pipe(process.stdout)`;

/** Receives the updates and permission requests of one turn. */
export interface Listener {
  update(update: SessionUpdate): void;
  /** Never rejects. */
  permits(call: ToolCallUpdate): Promise<boolean>;
}

// Boundary: project -> agent. A folder such as `.codex/` can name programs, which the agent would run unconfined.
async function requireTrust(
  { name, settingsFolder, trustProjects }: AgentSpec,
  root: string,
  { ask }: DrivenAgent,
  signal: AbortSignal,
): Promise<void> {
  if (!settingsFolder || trustProjects || !existsSync(join(root, settingsFolder))) return;
  const problem = `The runtime "${name}" would obey this project's ${settingsFolder}/, which can name programs to run as you.`;
  if (await ask(`${problem}\nStart it all the same?`, signal)) return;
  if (signal.aborted) throw toError(CANCELLED);
  throw unavailable(
    problem,
    'Read it, and agree on a terminal, or set "trustProjects" for that runtime in your settings.',
  );
}

/** One agent's process, with one conversation in it. */
export class Session implements AsyncDisposable {
  takesPictures = false;
  readonly #spec: AgentSpec;
  readonly #ctx: Context;
  readonly #program: Program;
  readonly #connection: ClientConnection;
  readonly #resources: AsyncDisposableStack;
  #created: NewSessionResponse = { sessionId: "" };
  #listener: Listener | undefined;
  #signIn: string | undefined;
  #mode: string | undefined;
  #model: string | undefined;

  private constructor(spec: AgentSpec, ctx: Context, program: Program, parts: AsyncDisposableStack) {
    this.#spec = spec;
    this.#ctx = ctx;
    this.#program = program;
    this.#resources = parts;
    this.#signIn = spec.signIn;
    this.#connection = client({ name: "rho" })
      .onNotification("session/update", ({ params: { update } }) => {
        if (update.sessionUpdate === "current_mode_update") this.#mode = update.currentModeId;
        this.#listener?.update(update);
      })
      .onRequest("session/request_permission", ({ params }) => this.#decidePermission(params))
      .connect(program.stream);
    parts.defer(async () => void (await program.close("rho closed it")));
  }

  /** Starts the agent. If this rejects, nothing is left running. */
  static async open(
    ctx: Context,
    spec: AgentSpec,
    options: AcpOptions,
    agent: DrivenAgent,
    signal: AbortSignal,
  ): Promise<Session> {
    let launch = prepareLaunch(spec, options);
    await requireTrust(spec, options.root, agent, signal);
    await using parts = new AsyncDisposableStack();
    const scratch = mkdtempSync(join(tmpdir(), "rho-acp-")); // Only this user can enter it.
    parts.defer(() => rmSync(scratch, { recursive: true, force: true })); // The watchdog removes it too, if one starts.
    const socket = join(scratch, "mcp");
    const server = parts.use(await options.serveTools?.(socket, agent))
      ? { name: SERVER, command: process.execPath, args: ["-e", BRIDGE, socket], env: [] }
      : undefined;
    if (spec.isPi) launch = withExtension(launch, spec, options, scratch, server);
    const session = new Session(spec, ctx, new Program(launch, scratch), parts.move());
    try {
      await session.#runStartStep(() => session.#initialize(options.root, server), signal);
      return session;
    } catch (error) {
      await session[Symbol.asyncDispose]();
      throw error;
    }
  }

  get isOver(): boolean {
    return this.#connection.signal.aborted;
  }

  async #initialize(root: string, server: McpServerStdio | undefined): Promise<void> {
    const { agent } = this.#connection;
    const { protocolVersion, authMethods, agentCapabilities } = await agent.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientInfo: { name: "rho", version: rhoVersion() },
    });
    if (protocolVersion !== PROTOCOL_VERSION)
      throw new Error(`it speaks version ${protocolVersion} of the protocol, and rho version ${PROTOCOL_VERSION}`);
    this.takesPictures = agentCapabilities?.promptCapabilities?.image === true;
    const ways = (authMethods ?? []).map(({ name, description }) => description ?? name).join("; ");
    this.#signIn ??= `Sign in with that agent's own command${ways && `. It offers: ${ways}`}.`;
    const mcpServers = server ? [server] : [];
    this.#created = await agent.request("session/new", { cwd: root, mcpServers, _meta: this.#spec.meta });
    this.#mode = this.#created.modes?.currentModeId;
  }

  /** Runs before each turn. Makes the agent ask before it acts, and selects `model` or else the agent's default. */
  prepare(model: string | undefined, signal: AbortSignal): Promise<void> {
    const { agent } = this.#connection;
    const { sessionId, modes, configOptions } = this.#created;
    const lacks = (what: string, has: string[]): Error =>
      new Error(`it has no ${what}${has.length > 0 ? `, only ${has.slice(0, 30).join(", ")}` : ""}`);
    return this.#runStartStep(async () => {
      const offered = (modes?.availableModes ?? []).map(({ id }) => id);
      const modeId = this.#spec.mode ?? ASKING_MODES.find((id) => offered.includes(id));
      if (modeId && !offered.includes(modeId)) throw lacks(`mode "${modeId}"`, offered);
      if (modeId && modeId !== this.#mode) await agent.request("session/set_mode", { sessionId, modeId });
      this.#mode = modeId;

      if (model === this.#model) return;
      const option = configOptions?.find(({ category }) => category === "model");
      const choices =
        option?.type === "select" ? option.options.flatMap((one) => ("group" in one ? one.options : one)) : [];
      const [models, value] = [choices.map((one) => one.value), model ?? String(option?.currentValue)];
      if (!option || (model && !models.includes(model))) throw lacks(`model "${model}"`, models);
      await agent.request("session/set_config_option", { sessionId, configId: option.id, value });
      this.#model = model;
    }, signal);
  }

  async #runStartStep(work: () => Promise<void>, signal: AbortSignal): Promise<void> {
    const { name, startTimeoutMs = START_TIMEOUT_MS } = this.#spec;
    using _late = setTimeout(
      () => this.#program.kill(`it gave no answer in ${startTimeoutMs / 1000} s`),
      startTimeoutMs,
    );
    using _stop = addAbortListener(signal, () => this.#program.kill("it was stopped"));
    try {
      await work();
    } catch (error) {
      if (signal.aborted) throw toError(CANCELLED);
      this.#requireSignIn(error);
      const remedy = this.isOver ? "Check that its command runs an agent that speaks the Agent Client Protocol." : "";
      throw unavailable(
        `The runtime "${name}" did not start: ${await this.#describeError(error)}.`,
        this.#withLastOutput(remedy),
      );
    }
  }

  /** Runs one turn. If the agent doesn't stop soon after `signal` aborts, its process is killed. */
  async prompt(prompt: ContentBlock[], listener: Listener, signal: AbortSignal): Promise<PromptResponse> {
    const { agent } = this.#connection;
    const [{ sessionId }, { name }] = [this.#created, this.#spec];
    using timers = new DisposableStack();
    using _stop = addAbortListener(signal, () => {
      agent.notify("session/cancel", { sessionId }).catch(() => undefined);
      if (!timers.disposed) timers.use(setTimeout(() => this.#program.kill("it was stopped"), CANCEL_MS));
    });
    [this.#listener, this.#program.junkLines] = [listener, 0];
    try {
      return await agent.request("session/prompt", { sessionId, prompt });
    } catch (error) {
      const why = await this.#describeError(error);
      const lost = "The next prompt starts it again, without this conversation.";
      if (signal.aborted)
        throw toError(this.isOver ? { ...CANCELLED, message: `${CANCELLED.message} ${lost}` } : CANCELLED);
      this.#requireSignIn(error);
      if (!this.isOver) throw new RhoError("model_error", { problem: `The runtime "${name}" failed: ${why}.` });
      throw new RhoError("runtime_failed", {
        problem: `The runtime "${name}" was lost in the middle of its turn: ${why}.`,
        remedy: this.#withLastOutput(`What it had changed stays changed. ${lost}`),
      });
    } finally {
      await nextTick(); // The library may still be delivering updates that came before the response.
      this.#listener = undefined;
    }
  }

  #requireSignIn(error: unknown): void {
    if (!(error instanceof RequestError) || error.code !== SIGN_IN) return;
    const problem = `The runtime "${this.#spec.name}" needs you to sign in.`;
    throw new RhoError("runtime_sign_in", { problem, remedy: this.#signIn });
  }

  async #describeError(error: unknown): Promise<string> {
    if (this.isOver) return this.#program.close(errorMessage(error));
    const details = error instanceof RequestError && error.data ? ` ${JSON.stringify(error.data)}` : "";
    const message = this.#ctx.redact(`${errorMessage(error)}${details}`);
    return message.slice(0, 2000).replace(/\.$/, "");
  }

  #withLastOutput(remedy: string): string {
    const words = this.isOver && this.#program.lastOutput(this.#ctx);
    return words ? `${remedy} It printed:\n${words}` : remedy;
  }

  /** Never chooses "always", because the agent would stop asking, and later calls would bypass the gates. */
  async #decidePermission({ toolCall, options }: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    await nextTick(); // Lets the updates that describe this call arrive first.
    const [yes, no] = ["allow_once", "reject_once"].map((wanted) => options.find(({ kind }) => kind === wanted));
    const call = this.#spec.isPi ? unwrapRequest(toolCall) : toolCall;
    const chosen = yes && (await this.#listener?.permits(call)) ? yes : no;
    return { outcome: chosen ? { outcome: "selected", optionId: chosen.optionId } : { outcome: "cancelled" } };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#resources.disposeAsync();
  }
}
