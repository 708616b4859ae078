import { type AssistantMessage, isContextOverflow, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { Failure } from "../kernel/errors.ts";
import type { ModelChoice, RemoteChoice } from "./choose-model.ts";

const MAX_DETAIL_CHARS = 500;

/** The request never reached a server. pi hands on an error's text alone. */
export const isUnreachable = ({ errorMessage = "" }: AssistantMessage): boolean =>
  /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|bad port/.test(errorMessage);

export interface Retry {
  kind: "transient" | "rate_limit" | "overflow";
  /** How long the server asked for. */
  afterMs?: number;
}

/** An account that is out of credit also gets a 429, and waiting won't help it. */
const OUT_OF_CREDIT = /insufficient_quota|billing|out of budget/i;

export function retryOf(
  reply: AssistantMessage,
  status: number | undefined,
  headers: Record<string, string>,
): Retry | undefined {
  const afterMs = retryAfterMs(headers);
  const wait = afterMs === undefined ? {} : { afterMs };
  if (status === 429) return OUT_OF_CREDIT.test(reply.errorMessage ?? "") ? undefined : { kind: "rate_limit", ...wait };
  if (isContextOverflow(reply)) return { kind: "overflow" };
  if (status !== undefined && status >= 400) {
    return status >= 500 || status === 408 || status === 409 ? { kind: "transient", ...wait } : undefined;
  }
  return isRetryableAssistantError(reply) ? { kind: "transient" } : undefined;
}

function retryAfterMs({ "retry-after-ms": ms, "retry-after": after }: Record<string, string>): number | undefined {
  const readings = [Number(ms || Number.NaN), Number(after || Number.NaN) * 1000, Date.parse(after ?? "") - Date.now()];
  const wait = readings.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

/** Names the cause of a failed request and its remedy. `status` is the HTTP status, if there was an answer. */
export function modelFailure(choice: ModelChoice, reply: AssistantMessage, status: number | undefined): Failure {
  const said = reply.errorMessage ?? "no reason given";
  if (choice.provider === "script") return { code: "model_error", message: `The scripted model failed: ${said}` };
  // Boundary: server -> terminal and log. It picks the text and its size, and may echo the key.
  const detail = (choice.apiKey && choice.apiKey.length >= 8 ? said.replaceAll(choice.apiKey, "[key]") : said)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .slice(0, MAX_DETAIL_CHARS);
  return { code: "model_error", message: `${explain(choice, reply, status)} (${detail})` };
}

function explain(choice: RemoteChoice, reply: AssistantMessage, status: number | undefined): string {
  const { id, label, baseUrl, keySource } = choice;
  if (status === undefined) return `${baseUrl} gave no answer. Check the URL, and that the server is running.`;
  if (status === 401 || status === 403) {
    return keySource
      ? `${baseUrl} refused the key in ${keySource}. Check that it is current, and may use "${id}".`
      : `${baseUrl} wants a key. Set RHO_API_KEY, or pass --api-key.`;
  }
  if (status === 404) {
    const orUrl = choice.provider === "endpoint" ? ", and that --base-url is whole: most end in /v1" : "";
    return `${baseUrl} doesn't know the model "${id}". Check --model${orUrl}.`;
  }
  if (status === 429) return `${label} is rate limited, or the account is out of credit. Check it, or try again later.`;
  if (isContextOverflow(reply)) return `The conversation no longer fits ${label}. Start a new one.`;
  if (status >= 500) return `${label} is failing or overloaded. Try again later.`;
  if (status >= 400) return `${baseUrl} rejected the request. Check --model, and that the model can call tools.`;
  return `The reply from ${label} ended before it was complete. Try again.`;
}
