import {
  type CallToolResult,
  Client,
  type jsonSchemaValidator,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
  type Tool,
} from "@modelcontextprotocol/client";
import { cancelled } from "../../base/abort.ts";
import { errorCode, errorMessage, RhoError } from "../../base/errors.ts";
import { rhoVersion } from "../../base/installation.ts";
import type { Json } from "../../base/json.ts";
import type { Call } from "../../kernel/capability.ts";
import { Http } from "./http.ts";
import type { Launch } from "./launch.ts";
import { Pipes } from "./pipes.ts";
import { type ServerSettings, unavailable } from "./settings.ts";

const START_MS = 60_000;
const GOODBYE_MS = 1000;
const UNSUPPORTED_VERSION = -32022;
const MAX_MESSAGE_CHARS = 1000;

// Boundary: server -> host. The library would compile each output schema and run it here, patterns and all.
const RUNS_NO_SCHEMA: jsonSchemaValidator = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

export interface Ends {
  settings: ServerSettings;
  launch: Launch;
  redact(text: string): string;
  onToolsChanged(): void;
  onClosed(): void;
}

/** One run of a server's program, or one session over HTTP. */
export class Connection {
  readonly #ends: Ends;
  #client: Client | undefined;
  #transport: Pipes | StreamableHTTPClientTransport | undefined;
  #http: Http | undefined;
  /** Why an HTTP session was given up. */
  #broken: string | undefined;

  constructor(ends: Ends) {
    this.#ends = ends;
  }

  async open(signal: AbortSignal): Promise<void> {
    // Many an older program answers nothing that it doesn't know, so a program is greeted the older way first.
    await this.#connect(this.#ends.settings.url ? "auto" : "legacy", signal).catch(async (error) => {
      if (!(error instanceof ProtocolError && error.code === UNSUPPORTED_VERSION)) throw error;
      await this.close();
      await this.#connect("auto", signal);
    });
  }

  async #connect(mode: "auto" | "legacy", signal: AbortSignal): Promise<void> {
    const { settings, launch, onToolsChanged, onClosed } = this.#ends;
    signal.throwIfAborted();
    // It offers nothing: a server gets no model, no roots and no way to ask a person.
    const client = new Client(
      { name: "rho", version: rhoVersion() },
      {
        jsonSchemaValidator: RUNS_NO_SCHEMA,
        versionNegotiation: { mode },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: onToolsChanged } },
        logger: {},
      },
    );
    this.#client = client;
    if (settings.url) {
      this.#http = new Http((error) => {
        this.#broken ??= reasonOf(error);
        void client.close();
      });
    }
    this.#transport = settings.url
      ? new StreamableHTTPClientTransport(new URL(settings.url), {
          requestInit: { headers: settings.headers },
          fetch: this.#http?.fetch,
        })
      : new Pipes(launch, settings);
    await client.connect(this.#transport, { signal, timeout: START_MS });
    client.onclose = onClosed;
  }

  async tools(signal: AbortSignal): Promise<Tool[]> {
    const listed = await this.#client?.listTools(undefined, { signal, timeout: START_MS, cacheMode: "refresh" });
    return listed?.tools ?? [];
  }

  /** Throws `mcp_unavailable` if this connection is of no more use. */
  async call(name: string, input: Json, timeoutMs: number, { signal, progress }: Call): Promise<CallToolResult> {
    const { redact } = this.#ends;
    try {
      if (!this.#client) throw new Error("it is closed");
      return await this.#client.callTool(
        { name, arguments: input as Record<string, Json> },
        {
          signal,
          timeout: timeoutMs,
          onprogress: (news) =>
            progress(
              redact(news.message ?? [news.progress, news.total ?? []].flat().join(" of ")).slice(0, MAX_MESSAGE_CHARS),
            ),
        },
      );
    } catch (error) {
      if (signal.aborted) throw cancelled();
      if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
        throw new RhoError("timeout", {
          problem: `The server did not answer in ${timeoutMs} ms, and was told to stop.`,
        });
      }
      if (error instanceof ProtocolError) throw new RhoError("tool_error", { problem: this.why(error) });
      throw unavailable(this.why(error));
    }
  }

  /** A failure in words, with what the server last wrote to stderr. */
  why(error?: unknown): string {
    const { redact } = this.#ends;
    const pipes = this.#transport instanceof Pipes ? this.#transport : undefined;
    const reason = pipes?.ending ?? this.#broken ?? (error ? reasonOf(error) : "the connection was closed");
    const words = pipes?.ending && pipes.lastWords(redact);
    return `${redact(reason).slice(0, MAX_MESSAGE_CHARS).replace(/\.$/, "")}.${words ? ` It said: ${JSON.stringify(words)}.` : ""}`;
  }

  async close(): Promise<void> {
    const [client, transport] = [this.#client, this.#transport];
    this.#client = undefined;
    if (client) client.onclose = undefined;
    if (client && transport instanceof StreamableHTTPClientTransport) {
      using _patience = setTimeout(() => void transport.close(), GOODBYE_MS);
      await transport.terminateSession().catch(() => undefined);
    }
    await client?.close().catch(() => undefined);
    await transport?.close();
    await this.#http?.close();
  }
}

function reasonOf(error: unknown): string {
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : undefined;
  return cause ? `${errorMessage(error)} (${errorCode(cause) ?? errorMessage(cause)})` : errorMessage(error);
}
