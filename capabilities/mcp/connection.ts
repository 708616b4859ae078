import {
  type CallToolResult,
  Client,
  type jsonSchemaValidator,
  type Progress,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
  type Tool,
} from "@modelcontextprotocol/client";
import { cancelled } from "../../base/abort.ts";
import { errorCode, errorMessage, RhoError, toolError } from "../../base/errors.ts";
import { rhoVersion } from "../../base/installation.ts";
import type { Json } from "../../base/json.ts";
import type { Call } from "../../kernel/capability.ts";
import { HttpClient } from "./http.ts";
import type { Launch } from "./options.ts";
import { PipeTransport } from "./pipes.ts";
import { type ServerSettings, unavailable } from "./settings.ts";

const START_MS = 60_000;
const CLOSE_MS = 1000;
const UNSUPPORTED_VERSION = -32022;
const MAX_MESSAGE_CHARS = 1000;

// Boundary: server -> host. Skips output validation, which would run the server's regular expressions in rho.
const ACCEPT_ANY_OUTPUT: jsonSchemaValidator = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

interface ConnectionOptions {
  settings: ServerSettings;
  env: NodeJS.ProcessEnv;
  launch: Launch;
  redact(text: string): string;
  onToolsChanged(): void;
  onClosed(): void;
}

/** One run of a server's program, or one session over HTTP. */
export class Connection {
  readonly #options: ConnectionOptions;
  #client: Client | undefined;
  #transport: PipeTransport | StreamableHTTPClientTransport | undefined;
  #http: HttpClient | undefined;
  /** Why an HTTP session was given up. */
  #httpFailure: string | undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
  }

  async open(signal: AbortSignal): Promise<void> {
    // Local programs get the legacy handshake first, since old ones may never respond to version negotiation.
    await this.#connect(this.#options.settings.url ? "auto" : "legacy", signal).catch(async (error) => {
      if (!(error instanceof ProtocolError && error.code === UNSUPPORTED_VERSION)) throw error;
      await this.close();
      await this.#connect("auto", signal);
    });
  }

  async #connect(mode: "auto" | "legacy", signal: AbortSignal): Promise<void> {
    const { settings, launch, onToolsChanged, onClosed } = this.#options;
    signal.throwIfAborted();
    // The client declares no capabilities, so a server gets no model, no roots and no way to ask a person.
    const client = new Client(
      { name: "rho", version: rhoVersion() },
      {
        jsonSchemaValidator: ACCEPT_ANY_OUTPUT,
        versionNegotiation: { mode },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: onToolsChanged } },
        logger: {},
      },
    );
    this.#client = client;
    if (settings.url) {
      this.#http = new HttpClient(this.#options.env, (error) => {
        this.#httpFailure ??= describeError(error);
        void client.close();
      });
      const options = { requestInit: { headers: settings.headers }, fetch: this.#http.fetch };
      this.#transport = new StreamableHTTPClientTransport(new URL(settings.url), options);
    } else this.#transport = new PipeTransport((io) => launch(settings, io));
    await client.connect(this.#transport, { signal, timeout: START_MS });
    client.onclose = onClosed;
  }

  async tools(signal: AbortSignal): Promise<Tool[]> {
    const listed = await this.#client?.listTools(undefined, { signal, timeout: START_MS, cacheMode: "refresh" });
    return listed?.tools ?? [];
  }

  /** Throws `mcp_unavailable` if this connection can no longer be used. */
  async call(name: string, input: Json, timeoutMs: number, { signal, progress }: Call): Promise<CallToolResult> {
    const onprogress = ({ message, progress: done, total }: Progress): void =>
      progress(this.#options.redact(message ?? [done, total ?? []].flat().join(" of ")).slice(0, MAX_MESSAGE_CHARS));
    try {
      if (!this.#client) throw new Error("it is closed");
      const request = { name, arguments: input as Record<string, Json> };
      return await this.#client.callTool(request, { signal, timeout: timeoutMs, onprogress });
    } catch (error) {
      if (signal.aborted) throw cancelled();
      if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
        const problem = `The server did not answer in ${timeoutMs} ms, and was told to stop.`;
        throw new RhoError("timeout", { problem });
      }
      if (error instanceof ProtocolError) throw toolError(this.explain(error));
      throw unavailable(this.explain(error));
    }
  }

  /** Describes a failure, with what the server last wrote to stderr. */
  explain(error?: unknown): string {
    const { redact } = this.#options;
    const pipes = this.#transport instanceof PipeTransport ? this.#transport : undefined;
    const reason =
      pipes?.endReason ?? this.#httpFailure ?? (error ? describeError(error) : "the connection was closed");
    const stderr = pipes?.endReason && redact(pipes.stderr).slice(-MAX_MESSAGE_CHARS).trim();
    return `${redact(reason).slice(0, MAX_MESSAGE_CHARS).replace(/\.$/, "")}.${stderr ? ` It said: ${JSON.stringify(stderr)}.` : ""}`;
  }

  async close(): Promise<void> {
    const [client, transport] = [this.#client, this.#transport];
    this.#client = undefined;
    if (client) client.onclose = undefined;
    if (client && transport instanceof StreamableHTTPClientTransport) {
      using _timer = setTimeout(() => void transport.close(), CLOSE_MS);
      await transport.terminateSession().catch(() => undefined);
    }
    await client?.close().catch(() => undefined);
    await transport?.close();
    await this.#http?.close();
  }
}

function describeError(error: unknown): string {
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : undefined;
  return cause ? `${errorMessage(error)} (${errorCode(cause) ?? errorMessage(cause)})` : errorMessage(error);
}
