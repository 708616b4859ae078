import type {
  Api,
  AssistantMessageEventStream,
  Model,
  ProviderStreams,
  SimpleStreamOptions,
  TranscriptContext,
} from "@earendil-works/pi-ai";
import { anthropicMessagesApi } from "@earendil-works/pi-ai/api/anthropic-messages.lazy";
import { openAICompletionsApi } from "@earendil-works/pi-ai/api/openai-completions.lazy";
import { openAIResponsesApi } from "@earendil-works/pi-ai/api/openai-responses.lazy";
import { ANTHROPIC_MODELS } from "@earendil-works/pi-ai/providers/anthropic.models";
import { OPENAI_MODELS } from "@earendil-works/pi-ai/providers/openai.models";
import type { ModelChoice, RemoteChoice } from "./choose-model.ts";
import { scriptConnection } from "./script.ts";

/** A model, and the means to send it one request. */
export interface Connection {
  model: Model<Api>;
  stream(context: TranscriptContext, options: SimpleStreamOptions): AssistantMessageEventStream;
}

const UNLISTED_MAX_TOKENS = 8192;

/** Each request lists the tools of its moment, so it needs none of the newer ways to announce a change in them. */
const PLAIN_TOOL_LIST = {
  supportsMidConvoToolChanges: false,
  supportsAdditionalTools: false,
  supportsToolSearch: false,
};

export function connect(choice: ModelChoice): Connection {
  switch (choice.provider) {
    case "script":
      return scriptConnection(choice.script);
    case "anthropic":
      return remote(choice, anthropicMessagesApi(), lookUp(choice, ANTHROPIC_MODELS, "anthropic-messages"));
    case "openai":
      return remote(choice, openAIResponsesApi(), lookUp(choice, OPENAI_MODELS, "openai-responses"));
    case "endpoint": {
      // OpenAI's own servers have dropped `max_tokens`, and others may ignore its successor, and with it the budget.
      const isOpenAI = /\.openai(\.azure)?\.com$/.test(new URL(choice.baseUrl).hostname);
      const model: Model<"openai-completions"> = {
        ...unlisted(choice),
        api: "openai-completions",
        compat: { maxTokensField: isOpenAI ? "max_completion_tokens" : "max_tokens", supportsStore: false },
      };
      return remote(choice, openAICompletionsApi(), model, { fetch: fetchWithOwnHeaders(choice.apiKey) });
    }
  }
}

/** A model may be newer than the catalog, so it is the provider who says that there is none. */
function lookUp(choice: RemoteChoice, catalog: Record<string, Model<Api>>, api: Api): Model<Api> {
  const listed = Object.values(catalog).find(({ id }) => id === choice.id);
  if (!listed) return { ...unlisted(choice), api };
  return { ...listed, baseUrl: choice.baseUrl, compat: { ...listed.compat, ...PLAIN_TOOL_LIST } };
}

const unlisted = ({ id, provider, baseUrl }: RemoteChoice): Omit<Model<Api>, "api" | "compat"> => ({
  id,
  name: id,
  provider,
  baseUrl,
  reasoning: false,
  input: ["text"],
  cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
  contextWindow: 0, // Unknown.
  maxTokens: UNLISTED_MAX_TOKENS,
});

function remote(choice: RemoteChoice, api: ProviderStreams, model: Model<Api>, own?: SimpleStreamOptions): Connection {
  const fixed: SimpleStreamOptions = {
    apiKey: choice.apiKey ?? "none", // pi insists on one.
    identity: { userAgent: { custom: "rho" }, attribution: null },
    maxRetries: 0, // A retry down there would pass no gate.
    ...own,
  };
  return { model, stream: (context, options) => api.streamSimple(model, context, { ...options, ...fixed }) };
}

// Boundary: rho -> any server that a flag names. OpenAI's SDK adds headers from `process.env` that are meant
// for OpenAI (organization, project, OPENAI_CUSTOM_HEADERS), so only these go out.
const fetchWithOwnHeaders =
  (apiKey: string | undefined): typeof fetch =>
  (url, init) =>
    fetch(url, {
      ...init,
      headers: {
        accept: "application/json",
        "content-type": "application/json",
        "user-agent": "rho",
        ...(apiKey && { authorization: `Bearer ${apiKey}` }),
      },
    });
