// Explains a failed model request, and decides whether to retry it.
import {
  type AssistantMessage,
  isContextOverflow,
  isRetryableAssistantError,
  type ProviderResponse,
} from "@earendil-works/pi-ai";
import type { Failure } from "../../base/errors.ts";
import type { Access } from "./access.ts";
import type { RemoteChoice } from "./choose.ts";
import type { PricedRequest, Window } from "./price.ts";

const MAX_DETAIL_CHARS = 500;

/** Whether the request never reached a server. pi passes on only an error's text, and not its code. */
export const isUnreachable = ({ errorMessage = "" }: AssistantMessage): boolean =>
  /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|bad port/.test(errorMessage);

export interface Retry {
  kind: "transient" | "rate_limit" | "overflow";
  afterMs?: number;
}

/** An account that is out of credit also gets a 429, and waiting won't help it. */
const OUT_OF_CREDIT = /insufficient_quota|out of budget/i;

/** The reasons that providers give for ending a reply because of what it, or the request, says. */
const DECLINED = /refusal|sensitive|content_filter|safety|prohibited|recitation|blocklist/i;

/** Returns when a subscription is usable again: the latest reset time among its used-up allowances. */
function reopensAt(windows: Window[]): number | undefined {
  const times = windows.flatMap(({ usedPercent, resetsAt }) => (usedPercent >= 100 && resetsAt ? [resetsAt] : []));
  return times.length > 0 ? Math.max(...times) : undefined;
}

function waitMs(headers: Record<string, string>, windows: Window[]): number | undefined {
  const { "retry-after-ms": ms, "retry-after": after } = headers;
  const times = [Date.parse(after ?? ""), reopensAt(windows) ?? Number.NaN].map((time) => time - Date.now());
  const wait = [Number(ms || Number.NaN), Number(after || Number.NaN) * 1000, ...times].find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

export function classifyRetry(
  reply: AssistantMessage,
  response: ProviderResponse | undefined,
  windows: Window[],
): Retry | undefined {
  const { status = 0, headers = {} } = response ?? {};
  const said = reply.errorMessage ?? "";
  const afterMs = waitMs(headers, windows);
  if (status === 429) return OUT_OF_CREDIT.test(said) ? undefined : { kind: "rate_limit", afterMs };
  if (isContextOverflow(reply)) return { kind: "overflow" };
  if (status >= 400)
    return status >= 500 || status === 408 || status === 409 ? { kind: "transient", afterMs } : undefined;
  // Some servers report a rate limit in the stream, after a successful status.
  if (/rate.?limit|usage_limit_exceeded/i.test(said)) return { kind: "rate_limit", afterMs };
  return isRetryableAssistantError(reply) ? { kind: "transient" } : undefined;
}

interface Attempt {
  /** Absent for a scripted model. */
  choice: RemoteChoice | undefined;
  access: Access;
  response: ProviderResponse | undefined;
  /** Whether pi got as far as building the payload. */
  isBuilt: boolean;
  windows: Window[];
}

export function modelFailure(reply: AssistantMessage, attempt: Attempt): Failure {
  const said = reply.errorMessage ?? "no reason given";
  const { choice, access } = attempt;
  if (!choice) return { code: "model_error", message: `The scripted model failed: ${said}` };
  // Boundary: server -> terminal and log. The server picks the text and its size, and may echo the key.
  const detail = (access.apiKey && access.apiKey.length >= 8 ? said.replaceAll(access.apiKey, "[key]") : said)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .slice(0, MAX_DETAIL_CHARS);
  reply.errorMessage = detail; // The session may store this reply, so it gets the cleaned text too.
  return { code: "model_error", message: `${explain(choice, reply, attempt)} (${detail})` };
}

function explain(choice: RemoteChoice, reply: AssistantMessage, attempt: Attempt): string {
  const { access, response, isBuilt, windows } = attempt;
  const { label, model } = choice;
  const server = /^https?:[^{]+$/.test(model.baseUrl) ? model.baseUrl : label; // Some URLs have `{placeholders}`.
  const status = response?.status;
  if (status === undefined) {
    if (!isBuilt) return `No request to ${label} could be made. Check that provider's settings.`;
    return `${server} did not respond. Check the URL, and that the server is running.`;
  }
  if (status === 401 || status === 403) {
    if (access.signIn)
      return `${server} refused the ChatGPT sign-in. Run \`${access.source}\`, and check that your plan has "${model.id}".`;
    return access.source
      ? `${server} refused the key in ${access.source}. Check that it is current, and may use "${model.id}".`
      : `${server} wants a key. Set RHO_API_KEY or pass --api-key; in models.toml, set api_key_env.`;
  }
  if (status === 404) {
    const orUrl = choice.provider ? "" : ", and that the URL is whole: most end in /v1";
    return `${server} doesn't know the model "${model.id}". Check --model${orUrl}.`;
  }
  if (status === 429 && access.signIn) {
    const time = reopensAt(windows);
    return `The ChatGPT subscription is at its limit. Try again ${time ? `after ${new Date(time).toLocaleString("sv")}` : "later"}.`;
  }
  if (status === 429) {
    const afterMs = waitMs(response?.headers ?? {}, windows);
    if (afterMs) return `${label} is rate limited. Try again in ${Math.ceil(afterMs / 1000)} s, as it asks.`;
    return `${label} is rate limited, or the account is out of credit. Check it, or try again later.`;
  }
  if (isContextOverflow(reply)) return `The conversation no longer fits ${label}. Start a new one.`;
  if (status >= 500) return `${label} is failing or overloaded. Try again later.`;
  if (status >= 400) return `${server} rejected the request. Check --model, and that the model can call tools.`;
  if (DECLINED.test(reply.rawStopReason ?? ""))
    return `${label} declined to answer. Reword it, or choose another --model.`;
  return `The reply from ${label} ended before it was complete. Try again.`;
}

export const limitIgnored = ({ model, maxOutputTokens }: PricedRequest): Failure => ({
  code: "model_error",
  message:
    `A reply from ${model} can't be held to ${maxOutputTokens} tokens, so the request was not sent. ` +
    "Check that the key is an API key and not a sign-in token, or choose another --model.",
});

export function cutOff({ maxOutputTokens, ifCutOff }: PricedRequest, isLowered: boolean): Failure {
  const cut = `The reply was cut off at its limit of ${maxOutputTokens.toLocaleString("en")} tokens`;
  return isLowered
    ? { code: "budget_exceeded", message: `${cut}. ${ifCutOff ?? "A gate allowed no more."}` }
    : { code: "model_error", message: `${cut}, or where the model's context ends. Ask for less at a time.` };
}
