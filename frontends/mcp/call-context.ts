// What a running tool call knows of its MCP client, whichever revision of the protocol that client uses.
import type { ElicitRequestFormParams, ElicitResult, ServerContext } from "@modelcontextprotocol/server";

export const QUESTION_TIMEOUT_MS = 600_000;

export type Form = Pick<ElicitRequestFormParams, "message" | "requestedSchema">;

/** The user of a client that supports elicitation. */
export interface Person {
  /** Resolves to the filled-in form. Resolves to `undefined` if they decline, the client fails, or `withdrawn` aborts. */
  ask(form: Form, withdrawn: AbortSignal): Promise<ElicitResult["content"]>;
  /** Whether the client's timeout for the call keeps running while the person thinks. */
  countsAgainstTimeout: boolean;
}

export interface CallContext {
  /** Aborts when the client cancels the call, or goes. */
  signal: AbortSignal;
  progress(text: string): void;
  person?: Person;
  /** The name that the client gives itself. */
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

/** Before the 2026 revision, a server asks by sending its own request during the call. Each connection has one asker. */
export function createDirectAsker(): (ctx: ServerContext) => Person {
  let hasAsked = false;
  return ({ mcpReq }) => ({
    countsAgainstTimeout: true,
    ask(form, signal) {
      // Version 1 of the official client ignores the cancellation of request 0, so a ping takes that number.
      if (!hasAsked) mcpReq.send({ method: "ping" }).catch(() => undefined);
      hasAsked = true;
      return mcpReq
        .send({ method: "elicitation/create", params: { ...form } }, { signal, timeout: QUESTION_TIMEOUT_MS })
        .then(acceptedContent, () => undefined);
    },
  });
}
