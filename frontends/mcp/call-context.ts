// What a running tool call knows of its MCP client, whichever revision of the protocol that client uses.
import type { ElicitRequestFormParams, ElicitResult, ServerContext } from "@modelcontextprotocol/server";

export const QUESTION_TIMEOUT_MS = 600_000;

export type Form = Pick<ElicitRequestFormParams, "message" | "requestedSchema">;

/** The user of a client that can show forms (MCP's "elicitation"). */
export interface Person {
  /** Resolves to the filled-in form, or to `undefined` if they decline, the client fails or `withdrawn` aborts. */
  ask(form: Form, withdrawn: AbortSignal): Promise<ElicitResult["content"]>;
  /** Whether the client's timeout for the call keeps running while the person thinks. */
  countsAgainstTimeout: boolean;
}

export interface CallContext {
  /** Aborts when the client cancels the call, or disconnects. */
  signal: AbortSignal;
  progress(text: string): void;
  person?: Person;
  /** The client's name, as it reports it. */
  client?: string;
}

export const acceptedContent = (answer: ElicitResult | undefined): ElicitResult["content"] =>
  answer?.action === "accept" ? answer.content : undefined;

export function createProgressReporter({ mcpReq }: ServerContext): CallContext["progress"] {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  return (message) => {
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++progress, message: message.toWellFormed() };
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => undefined); // The client has gone.
  };
}

/** Asks a client older than MCP 2026-07-28, by sending it a request during the call. Create one per connection. */
export function createDirectAsker(): (ctx: ServerContext) => Person {
  let hasAsked = false;
  return ({ mcpReq }) => ({
    countsAgainstTimeout: true,
    ask(form, signal) {
      // Version 1 of the SDK's client can't cancel the request with id 0, so a ping uses up that id first.
      if (!hasAsked) mcpReq.send({ method: "ping" }).catch(() => undefined);
      hasAsked = true;
      return mcpReq
        .send({ method: "elicitation/create", params: { ...form } }, { signal, timeout: QUESTION_TIMEOUT_MS })
        .then(acceptedContent, () => undefined);
    },
  });
}
