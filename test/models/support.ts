import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, vi } from "vitest";
import { openModel } from "../../agent/models/client.ts";
import { startKernel } from "../agent/support.ts";

export const refusal = (code, message = "") =>
  expect.objectContaining({ code, message: expect.stringContaining(message) });

/** An in-memory credential store, such as a program might supply. */
export function memoryStore(held = {}) {
  let turn = Promise.resolve();
  return {
    held,
    read: async () => structuredClone(held),
    update(name, change) {
      const done = turn.then(async () => {
        const next = await change(held[name]);
        if (next) held[name] = next;
        else delete held[name];
      });
      turn = done.catch(() => undefined);
      return done;
    },
  };
}

export const entries = (...list) => ({ path: "/home/models.toml", read: async () => list });

/** A kernel and a client, with no loop above them. */
export async function startClient(options, ...capabilities) {
  const rho = await startKernel(...capabilities);
  const client = await openModel(rho.ctx, { env: {}, ...options });
  const ask = (content = "Go", signal = new AbortController().signal, occasion = { purpose: "turn" }) =>
    client.request(
      { systemPrompt: "Be brief.", tools: [], messages: [{ role: "user", content, timestamp: 0 }] },
      signal,
      occasion,
    );
  return { ...rho, client, ask };
}

/** A fetch that takes every request to `port` on loopback, whatever its address. It is also run as text, in a child. */
export const onlyTo = (port, send) => (url, init) => {
  const { host, pathname, search } = new URL(url);
  const headers = new Headers(init?.headers);
  headers.set("x-meant-for", host);
  return send(`http://127.0.0.1:${port}${pathname}${search}`, { ...init, headers });
};

/** Stands in for every host. `answer` gives `{ status?, headers?, body }`, or `{ events }` for a stream. */
export async function startEveryHost(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { "x-meant-for": host, ...headers } = incoming.headers;
    const raw = await text(incoming);
    const body = raw.startsWith("{") ? JSON.parse(raw) : Object.fromEntries(new URLSearchParams(raw));
    const request = { host, path: incoming.url, headers, body };
    requests.push(request);
    const reply = await answer(request);
    const type = reply.events ? "text/event-stream" : "application/json";
    response.writeHead(reply.status ?? 200, { "content-type": type, ...reply.headers });
    response.end(
      reply.events
        ?.map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`)
        .join("") ?? JSON.stringify(reply.body ?? {}),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const send = globalThis.fetch;
  vi.stubGlobal("fetch", onlyTo(port, send));
  const preload = `globalThis.fetch = (${onlyTo})(${port}, globalThis.fetch);`;
  return {
    requests,
    /** The real `fetch`, for requests to loopback. */
    send,
    /** Redirects a child process's requests to this server too. */
    env: { NODE_OPTIONS: `--import=data:text/javascript;base64,${Buffer.from(preload).toString("base64")}` },
    async [Symbol.asyncDispose]() {
      vi.stubGlobal("fetch", send);
      server.closeAllConnections();
      await server[Symbol.asyncDispose]();
    },
  };
}

/** A reply in the request's own wire format: it thinks "Hm.", and says "Hi.". 1,000 tokens go in, and 100 come out. */
export function hello({ path }) {
  if (path.includes("/responses")) {
    const thought = { type: "reasoning", id: "rs_1", summary: [{ type: "summary_text", text: "Hm." }] };
    const said = { type: "message", id: "msg_1", role: "assistant", content: [{ type: "output_text", text: "Hi." }] };
    const usage = { input_tokens: 1000, output_tokens: 100, input_tokens_details: { cached_tokens: 400 } };
    return {
      events: [
        { type: "response.output_item.added", output_index: 0, item: { ...thought, summary: [] } },
        { type: "response.reasoning_summary_text.delta", output_index: 0, summary_index: 0, delta: "Hm." },
        { type: "response.output_item.done", output_index: 0, item: thought },
        { type: "response.output_item.added", output_index: 1, item: { ...said, content: [] } },
        { type: "response.output_text.delta", output_index: 1, content_index: 0, delta: "Hi." },
        { type: "response.output_item.done", output_index: 1, item: said },
        { type: "response.completed", response: { id: "resp_1", status: "completed", output: [thought, said], usage } },
      ],
    };
  }
  if (path.includes("/messages")) {
    const usage = {
      input_tokens: 100,
      cache_read_input_tokens: 400,
      cache_creation_input_tokens: 500,
      output_tokens: 1,
    };
    const block = (index, content_block, delta) => [
      { type: "content_block_start", index, content_block },
      { type: "content_block_delta", index, delta },
      { type: "content_block_stop", index },
    ];
    return {
      events: [
        { type: "message_start", message: { id: "msg_1", role: "assistant", content: [], usage } },
        ...block(0, { type: "thinking", thinking: "", signature: "s" }, { type: "thinking_delta", thinking: "Hm." }),
        ...block(1, { type: "text", text: "" }, { type: "text_delta", text: "Hi." }),
        { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 100 } },
        { type: "message_stop" },
      ],
    };
  }
  if (path.includes("streamGenerateContent")) {
    const parts = [{ text: "Hm.", thought: true }, { text: "Hi." }];
    const usageMetadata = { promptTokenCount: 1000, candidatesTokenCount: 60, thoughtsTokenCount: 40 };
    return { events: [{ candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }], usageMetadata }] };
  }
  const chunk = (delta, more = {}) => ({ id: "1", choices: [{ index: 0, delta, ...more }] });
  return {
    events: [
      chunk({ reasoning_content: "Hm." }),
      chunk({ content: "Hi." }),
      { ...chunk({}, { finish_reason: "stop" }), usage: { prompt_tokens: 1000, completion_tokens: 100 } },
    ],
  };
}

/** OpenAI's side of a sign-in, with PKCE and refresh tokens that work once. Other requests go to `api`. */
export async function startChatGpt(api = hello) {
  const codes = new Map();
  const live = new Set(["refresh-token-0-of-the-test"]);
  let issued = 0;
  const hosts = await startEveryHost(async (request) => {
    if (request.host !== "auth.openai.com") return api(request);
    const { grant_type, code, code_verifier = "", refresh_token, client_id } = request.body;
    const challenge = createHash("sha256").update(code_verifier).digest("base64url");
    const isGood = grant_type === "refresh_token" ? live.delete(refresh_token) : codes.get(code) === challenge;
    if (!isGood || client_id !== "client-1") {
      return { status: 400, body: { error: "invalid_grant", error_description: `${refresh_token} is spent` } };
    }
    const [access_token, next] = [`access-token-${++issued}-of-the-test`, `refresh-token-${issued}-of-the-test`];
    live.add(next);
    const scope = "openid chatgpt.tokens.use.direct";
    return { body: { access_token, refresh_token: next, id_token: "id", expires_in: 3600, scope } };
  });
  return {
    ...hosts,
    live,
    /** Where a browser ends up once a person has agreed. */
    agree(address) {
      const query = new URL(address).searchParams;
      const code = randomUUID();
      codes.set(code, query.get("code_challenge"));
      return `${query.get("redirect_uri")}?${new URLSearchParams({ code, state: query.get("state"), client_id: "client-1" })}`;
    },
  };
}

export const signIn = (expires) => ({
  type: "oauth",
  access: "access-token-0-of-the-test",
  refresh: "refresh-token-0-of-the-test",
  expires,
  clientId: "client-1",
});
