import { type ChatCompletionRequest, type Fixture, type FixtureResponse, LLMock } from "@copilotkit/aimock";

export interface ModelTurn {
  text?: string;
  thinking?: string;
  /** `raw` is sent in place of the input's JSON. */
  calls?: { tool: string; input?: unknown; raw?: string }[];
  /** What the provider reports. 100 and 20 unless given. */
  usage?: { input: number; output: number };
  /** The reply stops at its token limit. Over Responses, aimock says that it is incomplete but not why. */
  atLimit?: boolean;
  /** The connection drops after this many events. */
  cutAfter?: number;
  error?: { status: number; message: string };
}

/** A request, in the same shape whichever wire format it came in. */
export interface SeenRequest {
  model: string;
  /** The names of the tools on offer. */
  tools: string[];
  /** The text of each tool result since the last reply. */
  results: string[];
  /** The whole request, as Chat Completions would have it. */
  body: ChatCompletionRequest;
}

export type ScriptedTurn = ModelTurn | ((request: SeenRequest) => ModelTurn | Promise<ModelTurn>);

/**
 * A model on loopback that plays `turns` in order, in Anthropic Messages, OpenAI Responses or Chat Completions.
 * Past the last turn, or when a turn throws, it answers with an error that says so.
 */
export async function startModel(turns: ScriptedTurn[]) {
  const requests: SeenRequest[] = [];
  const fixture: Fixture = {
    match: { predicate: () => true },
    async response(body) {
      const request = seen(body);
      const scripted = turns[requests.push(request) - 1] ?? failure(`no turn ${requests.length} was scripted`);
      const turn = await Promise.try(() => (typeof scripted === "function" ? scripted(request) : scripted)).catch(
        (error) => failure(`turn ${requests.length} threw: ${error}`),
      );
      fixture.truncateAfterChunks = turn.cutAfter;
      fixture.latency = turn.cutAfter ? 5 : 0; // Or the drop overtakes the events before it.
      return responseOf(turn);
    },
  };
  const mock = new LLMock({ host: "127.0.0.1", port: 0 });
  mock.addFixture(fixture);
  const url = await mock.start();
  return {
    requests,
    /** For `--base-url`, which speaks Chat Completions. */
    baseUrl: `${url}/v1`,
    /** An environment that leads rho here over Anthropic Messages. */
    anthropicEnv: { ANTHROPIC_API_KEY: "sk-ant-test-key", ANTHROPIC_BASE_URL: url },
    /** An environment that leads rho here over OpenAI Responses. */
    openaiEnv: { OPENAI_API_KEY: "sk-openai-test-key", OPENAI_BASE_URL: `${url}/v1` },
    [Symbol.asyncDispose]: () => mock.stop(),
  };
}

const failure = (message: string): ModelTurn => ({ error: { status: 400, message } });

function seen(body: ChatCompletionRequest): SeenRequest {
  const sinceReply = body.messages.slice(body.messages.findLastIndex(({ role }) => role === "assistant") + 1);
  return {
    model: body.model,
    tools: (body.tools ?? []).map((tool) => tool.function.name),
    results: sinceReply.filter(({ role }) => role === "tool").map(({ content }) => String(content)),
    body,
  };
}

function responseOf({ text, thinking, calls = [], usage, atLimit, error }: ModelTurn): FixtureResponse {
  if (error) return { error: { message: error.message }, status: error.status };
  const { input, output } = usage ?? { input: 100, output: 20 };
  const overrides = {
    usage: { prompt_tokens: input, completion_tokens: output, input_tokens: input, output_tokens: output },
    ...(thinking && { reasoning: thinking }),
    ...(atLimit && { finishReason: "length" }),
  };
  const toolCalls = calls.map(({ tool, input = {}, raw }) => ({ name: tool, arguments: raw ?? JSON.stringify(input) }));
  if (toolCalls.length === 0) return { content: text ?? "", ...overrides };
  return { ...(text && { content: text }), toolCalls, ...overrides };
}
