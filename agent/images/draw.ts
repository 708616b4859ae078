// The most and least output tokens for the driver: the model that calls OpenAI's image tool. It is billed separately.
import { fauxAssistantMessage } from "@earendil-works/pi-ai";
import { errorMessage, type Failure, RhoError, toError, toFailure } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { fetchWithProxy } from "../../base/proxy/connect.ts";
import type { Context } from "../../kernel/capability.ts";
import type { Usage } from "../../kernel/events.ts";
import { detectPictureType } from "../attachments/pictures.ts";
import { countTextTokens, PICTURE_TOKENS } from "../context/estimate.ts";
import type { Access } from "../models/access.ts";
import { getListedPrice, noModel } from "../models/catalog.ts";
import { chooseModel, type RemoteChoice } from "../models/choose.ts";
import { getCurrentAccess } from "../models/client.ts";
import { CHATGPT } from "../models/credentials.ts";
import { isUnreachable, modelFailure } from "../models/failure.ts";
import type { Price } from "../models/price.ts";
import { NO_USAGE, UsageTotal } from "../models/usage-total.ts";
import { parseWindows } from "../models/windows.ts";
import { type ModelOptions, otherModel } from "../options.ts";
import type { ImageRequest } from "./request.ts";
import {
  asText,
  createBody,
  INSTRUCTIONS,
  parseFields,
  readBounded,
  readResponse,
  type StreamState,
} from "./stream.ts";

const DRIVER_TOKENS = { most: 8000, least: 1000 } as const;
const MAX_DETAIL_CHARS = 2000;
const STOPPED: Failure = { code: "cancelled", message: "The drawing was stopped." };

const IMAGE_MODEL = "openai/image_generation";

/** The catalog's price for gpt-image-2.6-sunburst, which the tool uses unless it is told otherwise. */
const IMAGE_PRICE: Price = { input: 8, output: 30, cacheRead: 2, cacheWrite: 8 };

/** Tokens for a picture of 1024 by 1024 pixels. The figures are high guesses, and were not measured. */
const TOKENS_BY_QUALITY: Record<ImageRequest["quality"], number> = { low: 400, medium: 2000, high: 8000, auto: 8000 };
const USUAL_PIXELS = 1024 * 1024;
const LARGEST_AUTO_SIZE = "1536x1024";
/** Covers the provider's instructions for its tool, or the driver's rewording of the prompt. */
const OVERHEAD_TOKENS = 2500;

const estimateInputTokens = ({ prompt, references }: ImageRequest): number =>
  countTextTokens(INSTRUCTIONS + prompt) + references.length * PICTURE_TOKENS + OVERHEAD_TOKENS;

function estimatePictureTokens({ size, quality }: ImageRequest): number {
  const [width = 0, height = 0] = (size === "auto" ? LARGEST_AUTO_SIZE : size).split("x").map(Number);
  return Math.ceil(TOKENS_BY_QUALITY[quality] * Math.max(1, (width * height) / USUAL_PIXELS));
}

/** Returns the provider's token counts. Where it gave none, assumes the most that it could charge. */
function computeCharges(
  request: ImageRequest,
  state: StreamState,
  wasSent: boolean,
): { driver: Usage; picture: Usage } {
  if (!wasSent || (state.response?.status ?? 0) >= 400) return { driver: NO_USAGE, picture: NO_USAGE };
  const asked = { ...NO_USAGE, inputTokens: estimateInputTokens(request) };
  const mayBeDrawn = state.item !== undefined || (!state.isFinished && !state.error);
  return {
    driver: state.usage ?? asked,
    picture: state.imageUsage ?? (mayBeDrawn ? { ...asked, outputTokens: estimatePictureTokens(request) } : NO_USAGE),
  };
}

export interface DrawContext {
  ctx: Context;
  options: ModelOptions;
  /** The driver: the model that is asked to call the image tool. */
  model: string;
  timeoutMs: number;
  signal: AbortSignal;
  progress(text: string): void;
  /** Receives what each model cost, also after a failure. */
  spent(spent: UsageTotal): void;
}

export interface DrawResult {
  bytes: Buffer;
  mimeType: string;
  model: string;
  /** `revisedPrompt`, `size` and `action` are as the provider reports them, and may be empty. */
  revisedPrompt: string;
  size: string;
  action: string;
}

const refusesModel = ({ error, isDrawing }: StreamState): boolean =>
  !!error &&
  !isDrawing &&
  (error.code === "model_not_found" ||
    error.param === "model" ||
    /\bmodel\b.*\bnot supported|not supported with\b/i.test(error.message));

/** One picture to draw with one account. `deadline` aborts when the caller stops, and at the time limit. */
interface Job extends DrawContext {
  request: ImageRequest;
  access: Access;
  deadline: AbortSignal;
}

function callApi(
  { access, deadline, options }: Job,
  { model }: RemoteChoice,
  path: string,
  body?: object,
): Promise<Response> {
  const { apiKey } = access;
  const headers = {
    "user-agent": "rho",
    ...(apiKey && { authorization: `Bearer ${apiKey}` }),
    ...(body && { "content-type": "application/json" }),
  };
  const sending = body && { method: "POST", body: JSON.stringify(body) };
  const init: RequestInit = { ...sending, headers, redirect: "error", signal: deadline };
  return fetchWithProxy(`${model.baseUrl}/${path}`, init, options.env);
}

/** Sends one request inside two `callModel`s, so that the picture and the driver are each charged at their price. */
async function attempt(job: Job, choice: RemoteChoice): Promise<{ state: StreamState; error?: Failure }> {
  const { ctx, spent, request } = job;
  const subscription = !!job.access.signIn;
  const shared = { inputTokens: estimateInputTokens(request), subscription };
  const tokens = estimatePictureTokens(request);
  const limits = { maxOutputTokens: tokens, leastOutputTokens: tokens };
  const forPicture = { ...shared, ...limits, model: IMAGE_MODEL, price: IMAGE_PRICE };
  const { label, price, howToPrice, model } = choice;
  const { most, least } = subscription ? { most: model.maxTokens, least: model.maxTokens } : DRIVER_TOKENS;
  const forDriver = { ...shared, model: label, price, howToPrice, maxOutputTokens: most, leastOutputTokens: least };

  const state: StreamState = {};
  let charges = { driver: NO_USAGE, picture: NO_USAGE };
  const { error } = await ctx.callModel(forPicture, async (granted) => {
    const replied = ctx.callModel(forDriver, async ({ maxOutputTokens }) => {
      const message = `A gate allowed fewer tokens than the picture's ${tokens}.`;
      if (granted.maxOutputTokens < tokens) return { usage: NO_USAGE, error: { code: "vetoed", message } };
      const { wasSent, error } = await send(job, choice, subscription ? undefined : maxOutputTokens, state);
      charges = computeCharges(request, state, wasSent);
      return { usage: charges.driver, error };
    });
    const { error } = await replied.catch((thrown) => ({ error: toFailure(thrown, "vetoed") }));
    return { usage: charges.picture, error };
  });
  spent(new UsageTotal(label, price).add(charges.driver));
  spent(new UsageTotal(IMAGE_MODEL, IMAGE_PRICE).add(charges.picture));
  return { state, error };
}

async function send(
  job: Job,
  choice: RemoteChoice,
  limit: number | undefined,
  state: StreamState,
): Promise<{ wasSent: boolean; error?: Failure }> {
  const { ctx, progress, signal: stop, timeoutMs, access, deadline } = job;
  const wasLate = deadline.aborted;
  let streamError = "the stream ended early";
  try {
    const response = await callApi(job, choice, "responses", createBody(choice.model.id, job.request, limit));
    if (response.ok) progress(`${choice.label} is drawing.`);
    await readResponse(response, state);
  } catch (thrown) {
    streamError = errorMessage((thrown instanceof Error && thrown.cause) || thrown);
  }
  const { response, error: reported, words } = state;
  const windows = access.signIn && response ? parseWindows(response.headers) : [];
  if (windows.length > 0) ctx.emit("model.windows", { subscription: CHATGPT, windows });
  if (state.item) return { wasSent: true }; // The picture is complete, even if the stream then failed.

  const reply = fauxAssistantMessage("", {
    stopReason: "error",
    errorMessage: reported?.message ?? (state.isFinished ? words : streamError),
  });
  const wasSent = !wasLate && (response !== undefined || !isUnreachable(reply));
  if (stop.aborted) return { wasSent, error: STOPPED };
  if (deadline.aborted) {
    const message = `The picture took more than ${timeoutMs / 1000} s. Ask for a lower quality, or raise images.timeoutMs in the settings.`;
    return { wasSent, error: { code: "timeout", message } };
  }
  const error = modelFailure(reply, { choice, access, response, isBuilt: true, windows });
  const isRefusal = [400, 404].includes(response?.status ?? 0) || state.isFinished;
  if (!isRefusal) return { wasSent, error };
  const remedy = refusesModel(state)
    ? 'Name another as "images": { "model" } in the settings.'
    : reported?.code.startsWith("subscription_")
      ? "The ChatGPT sign-in doesn't cover this. A model in models.toml with an api_key_env, named as images.model, uses a key."
      : "Reword the prompt, or check the size.";
  const message = `${choice.label} drew no picture (${reply.errorMessage}). ${remedy}`;
  return { wasSent, error: { ...error, message } };
}

/** Finds the account's cheapest other known model. The server lists them in `data`, or `models` for a sign-in. */
async function findOtherModel(job: Job, choice: RemoteChoice): Promise<RemoteChoice | undefined> {
  const { provider, model: refused } = choice;
  if (!provider) return undefined;
  const reading = callApi(job, choice, "models").then((response) => Array.fromAsync(readBounded(response)));
  const { data, models = data } = parseFields((await reading.catch(() => [])).join(""));
  const offered = (Array.isArray(models) ? models : [])
    .filter(isObject)
    .filter(({ visibility }) => visibility !== "hide");
  const [model] = provider
    .getModels()
    .filter(
      (one) => one.id !== refused.id && one.api === refused.api && one.input.includes("image") && getListedPrice(one),
    )
    .filter((one) => offered.some(({ id, slug }) => (slug ?? id) === one.id))
    .sort((a, b) => a.cost.output - b.cost.output);
  if (!model) return undefined;
  const label = `${provider.id}/${model.id}`;
  return { ...choice, label, model: { ...model, baseUrl: refused.baseUrl }, price: getListedPrice(model) };
}

/** Draws one picture with OpenAI's image tool. If the account may not use the driver model, tries one other model. */
export async function draw(context: DrawContext, request: ImageRequest): Promise<DrawResult> {
  const { ctx, options, progress } = context;
  let choice = await chooseModel(otherModel(options, context.model));
  if (choice.model.api !== "openai-responses") {
    throw noModel(
      `${choice.label} is not reached over the Responses API, so it can't draw.`,
      'Set OPENAI_API_KEY, run `rho login chatgpt`, or name another as "images": { "model" } in the settings.',
    );
  }
  const access = await getCurrentAccess(choice, options);
  const deadline = AbortSignal.any([context.signal, AbortSignal.timeout(context.timeoutMs)]);
  const job = { ...context, request: { ...request, prompt: ctx.redact(request.prompt) }, access, deadline };
  let { state, error } = await attempt(job, choice);
  const other = error && refusesModel(state) ? await findOtherModel(job, choice) : undefined;
  if (other) {
    progress(`This account may not use ${choice.label}. Trying ${other.label}.`);
    choice = other;
    ({ state, error } = await attempt(job, choice));
  }
  if (error) throw toError(context.signal.aborted ? STOPPED : error);
  const bytes = Buffer.from(asText(state.item?.result), "base64");
  const mimeType = detectPictureType(bytes);
  if (!mimeType)
    throw new RhoError("model_error", { problem: `What ${choice.label} sent is not a picture.`, remedy: "Try again." });
  const read = (field: string): string => asText(state.item?.[field]).slice(0, MAX_DETAIL_CHARS).toWellFormed();
  const details = { revisedPrompt: read("revised_prompt"), size: read("size"), action: read("action") };
  return { bytes, mimeType, model: choice.label, ...details };
}
