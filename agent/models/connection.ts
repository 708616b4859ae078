import { randomUUID } from "node:crypto";
import type {
  Api,
  AssistantMessageEventStream,
  Model,
  ProviderResponse,
  ProviderStreams,
  SimpleStreamOptions,
  TranscriptContext,
} from "@earendil-works/pi-ai";
import { anthropicMessagesApi } from "@earendil-works/pi-ai/api/anthropic-messages.lazy";
import { googleGenerativeAIApi } from "@earendil-works/pi-ai/api/google-generative-ai.lazy";
import { openAICompletionsApi } from "@earendil-works/pi-ai/api/openai-completions.lazy";
import { openAIResponsesApi } from "@earendil-works/pi-ai/api/openai-responses.lazy";
import { getOpenCodeSessionHeaders } from "@earendil-works/pi-ai/utils/identity";
import { fetchWithProxy } from "../../base/proxy/connect.ts";
import type { Access } from "./access.ts";
import type { RemoteChoice } from "./choose.ts";
import type { ModelEntry } from "./entry.ts";

export interface SendOptions extends SimpleStreamOptions {
  maxTokens: number;
  access: Access;
  onResponse(response: ProviderResponse): void;
}

export interface Connection {
  model: Model<Api>;
  stream(context: TranscriptContext, options: SendOptions): AssistantMessageEventStream;
}

const APIS: Record<NonNullable<ModelEntry["api"]>, () => ProviderStreams> = {
  "openai-completions": openAICompletionsApi,
  "openai-responses": openAIResponsesApi,
  "anthropic-messages": anthropicMessagesApi,
  "google-generative-ai": googleGenerativeAIApi,
};

const DISABLED_FEATURES = {
  // Each request lists the current tools, so the newer ways to announce a change of tools are not needed.
  supportsMidConvoToolChanges: false,
  supportsAdditionalTools: false,
  supportsToolSearch: false,
  // A list here would let the server switch to another model, at a price that the budget never checked.
  allowedFallbackModels: undefined,
};

export function connect({ model, provider }: RemoteChoice, env: NodeJS.ProcessEnv): Connection {
  const api = provider ?? APIS[model.api as keyof typeof APIS]();
  // Providers route by this id, so that a conversation's requests reach the same cache.
  const sessionId = provider && randomUUID();
  return {
    model,
    stream(context, { access, onResponse, ...options }) {
      // pi adds a thinking budget to `maxTokens`, up to the model's own limit, so that limit is lowered too. pi also
      // keeps 4,096 tokens of the window free, which leaves a small model no room to reply, so the window is hidden
      // from it.
      const compat = { ...model.compat, ...DISABLED_FEATURES };
      const capped = { ...model, maxTokens: options.maxTokens, contextWindow: 0, compat };
      return api.streamSimple(capped, context, {
        ...options,
        apiKey: access.source === undefined ? "none" : access.apiKey, // pi requires a key.
        headers: { ...getOpenCodeSessionHeaders(model, sessionId), ...access.headers },
        env: access.env,
        sessionId,
        disableContinuation: true,
        identity: { userAgent: { custom: "rho" }, attribution: null },
        maxRetries: 0, // A retry inside pi would bypass the gates.
        // Amazon's SDK doesn't use `fetch`, so it can't be wrapped. pi gives it the proxy.
        ...(model.api === "bedrock-converse-stream"
          ? { onResponse }
          : { fetch: watchedFetch(model, access, onResponse, env) }),
      });
    },
  };
}

// Boundary: rho -> another company's server. pi reaches many providers through OpenAI's and Anthropic's SDKs, which add
// headers from `process.env`, such as an organization id. Those must go only to that SDK's own company.
function dropStrayHeaders(headers: Headers, provider: string): void {
  for (const maker of ["openai", "anthropic"].filter((name) => name !== provider)) {
    for (const name of ["organization", "project"]) headers.delete(`${maker}-${name}`);
    for (const line of process.env[`${maker.toUpperCase()}_CUSTOM_HEADERS`]?.split("\n") ?? []) {
      const [, name = "", value] = /^\s*([^\s:]+)\s*:(.*)$/s.exec(line) ?? [];
      for (const [sent, text] of [...headers]) {
        if (sent === name.toLowerCase() && text === value?.trim()) headers.delete(sent);
      }
    }
  }
}

/** Wraps `fetch` to clean the headers, and to report the response's status, which not all of pi's APIs do. */
const watchedFetch =
  (
    { provider }: Model<Api>,
    access: Access,
    onResponse: SendOptions["onResponse"],
    env: NodeJS.ProcessEnv,
  ): typeof fetch =>
  async (url, init) => {
    const headers = new Headers(init?.headers);
    dropStrayHeaders(headers, provider);
    if (access.source === undefined)
      for (const name of ["authorization", "x-api-key", "x-goog-api-key"]) headers.delete(name);
    headers.set("user-agent", "rho");
    const response = await fetchWithProxy(url, { ...init, headers }, env);
    onResponse({ status: response.status, headers: Object.fromEntries(response.headers) });
    return response;
  };
