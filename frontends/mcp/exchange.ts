// One tool call, as the work behind it sees its client, in either era of the protocol.
import type { ElicitRequestFormParams, ElicitResult, ServerContext } from "@modelcontextprotocol/server";

/** How long a question stays open. */
export const QUESTION_MS = 600_000;

export type Form = Pick<ElicitRequestFormParams, "message" | "requestedSchema">;

/** The person behind a client that has elicitation. */
export interface Person {
  /** What they filled in. `undefined` if they didn't, if the client failed to ask, or once `withdrawn` aborts. */
  ask(form: Form, withdrawn: AbortSignal): Promise<ElicitResult["content"]>;
  /** Whether the client's own clock for the call runs on while they think. */
  onTheClock: boolean;
}

export interface Exchange {
  /** Aborts when the client cancels the call, or goes. */
  signal: AbortSignal;
  progress(text: string): void;
  person?: Person;
  /** The name that the client gives itself. */
  client?: string;
}

export const acceptedContent = (answer: ElicitResult | undefined): ElicitResult["content"] =>
  answer?.action === "accept" ? answer.content : undefined;

export function progressReporter({ mcpReq }: ServerContext): Exchange["progress"] {
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  return (message) => {
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++progress, message: message.toWellFormed() };
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => undefined); // The client has gone.
  };
}

/** Before the revision of 2026, a server sends a request of its own while the call is open. One for each connection. */
export function askingDirectly(): (ctx: ServerContext) => Person {
  let hasAsked = false;
  return ({ mcpReq }) => ({
    onTheClock: true,
    ask(form, signal) {
      // Version 1 of the official client ignores the cancellation of request 0, so a ping takes that number.
      if (!hasAsked) mcpReq.send({ method: "ping" }).catch(() => undefined);
      hasAsked = true;
      return mcpReq
        .send({ method: "elicitation/create", params: { ...form } }, { signal, timeout: QUESTION_MS })
        .then(acceptedContent, () => undefined);
    },
  });
}
