import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { validate } from "../../base/validate.ts";
import { piRuntime } from "../../capabilities/pi-runtime/pi-runtime.ts";
import { Kernel } from "../../kernel/kernel.ts";

export const FORMATS = [
  { name: "Anthropic Messages", optionsFor: (model) => ({ env: model.anthropicEnv }) },
  { name: "OpenAI Responses", optionsFor: (model) => ({ env: model.openaiEnv }) },
  { name: "Chat Completions", optionsFor: (model) => ({ model: "local", baseUrl: model.baseUrl }) },
];

export const startKernel = (...capabilities) => startRedacting((words) => words, capabilities);

/** The kernel applies `hide` only to lone texts, so events and results show what the capabilities themselves take out. */
export async function startRedacting(hide, capabilities) {
  const redact = (value) => (typeof value === "string" ? hide(value) : value);
  const kernel = new Kernel({ validate, ask: async () => undefined, redact });
  const ctx = kernel.context("test");
  const events = [];
  ctx.on("*", (event) => events.push(event));
  for (const capability of capabilities) await kernel.load(capability);
  return {
    kernel,
    ctx,
    events,
    of: (type) => events.filter((event) => event.type === type),
    tool: (name, run, more = {}) => ctx.tool({ name, description: name, parameters: { type: "object" }, run, ...more }),
    prompt: (prompt, signal = undefined) => kernel.runtime.prompt(prompt, { signal }),
    [Symbol.asyncDispose]: () => kernel[Symbol.asyncDispose](),
  };
}

const NO_RETRIES = { maxRetries: 0, rateLimitWaitMs: 0 };

export function startAgent({ redact = (words) => words, ...options }, ...capabilities) {
  const agent = piRuntime({ env: {}, instructions: "Be brief.", ...NO_RETRIES, ...options });
  return startRedacting(redact, [...capabilities, agent]);
}

export const failure = (code, message = "") => ({
  ok: false,
  error: { code, message: expect.stringContaining(message) },
});

/** A bare server that keeps requests as they were on the wire, which aimock does not. */
export async function startWire(answer = (response) => response.writeHead(500).end("{}")) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ headers: request.headers, body: JSON.parse(await text(request)) });
    answer(response, request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    requests,
    baseUrl: `${url}/v1`,
    anthropicEnv: { ANTHROPIC_API_KEY: "sk-ant-test-key", ANTHROPIC_BASE_URL: url },
    openaiEnv: { OPENAI_API_KEY: "sk-openai-test-key", OPENAI_BASE_URL: `${url}/v1` },
    async [Symbol.asyncDispose]() {
      server.closeAllConnections();
      await server[Symbol.asyncDispose]();
    },
  };
}
