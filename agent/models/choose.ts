// Chooses a model from the flags, models.toml, the catalog and the keys that are available.
import type { Api, Model, Provider } from "@earendil-works/pi-ai";
import type { ModelOptions } from "../options.ts";
import {
  type Access,
  explainMissingKey,
  findAccess,
  findUrlOverride,
  firstKey,
  requireEndpoint,
  type StoredCredentials,
} from "./access.ts";
import {
  DEFAULT_MODELS,
  findListedModel,
  findProvider,
  getListedPrice,
  noModel,
  PROVIDERS,
  resolveModelName,
} from "./catalog.ts";
import { noKey } from "./credentials.ts";
import { getEntryPrice, MODELS_FILE, type ModelEntry, unusableModels } from "./entry.ts";
import { FREE, type Price } from "./price.ts";

/** A model that is reached over the network, as opposed to a scripted one. */
export interface RemoteChoice {
  label: string;
  model: Model<Api>;
  /** Absent for a server of the user's own. */
  provider?: Provider;
  price: Price | undefined;
  howToPrice: string;
  /** Whether the model takes PDFs as files. Any other model gets their text. */
  takesPdfs: boolean;
  /** Finds the key anew each time, so that a login in another process counts at once. Rejects if there is none. */
  access(stored: StoredCredentials): Promise<Access>;
}

const UNLISTED_MAX_TOKENS = 8192;
const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;
const PROVIDER_FORMATS: Record<string, Api> = { anthropic: "anthropic-messages", google: "google-generative-ai" };

/** The catalog doesn't record PDF support. At these providers, each model that takes pictures also takes PDFs. */
const PDF_PROVIDERS = ["anthropic", "openai", "google"];

const HOW_TO_ADD =
  "Set ANTHROPIC_API_KEY or OPENAI_API_KEY, run `rho login`, or name an OpenAI-compatible endpoint with " +
  "`--model ID --base-url URL` (for Ollama, the URL is http://localhost:11434/v1).";

const isLocal = (baseUrl: string): boolean => LOOPBACK.test(URL.parse(baseUrl)?.hostname ?? "");

interface Sources {
  options: ModelOptions;
  entries: ModelEntry[];
  stored: StoredCredentials;
}

export const readSources = async (options: ModelOptions): Promise<Sources> => ({
  options,
  entries: (await options.modelsFile?.read()) ?? [],
  stored: (await options.credentials?.read()) ?? {},
});

/** Rejects, with a remedy, unless there is a model and a key for it. Makes no request. */
export async function chooseModel(options: ModelOptions): Promise<RemoteChoice> {
  const sources = await readSources(options);
  const choice = await (options.modelOverride ? chooseOverride(sources, options.modelOverride) : choose(sources));
  await choice.access(sources.stored);
  return choice;
}

/** Chooses a second model, such as a fallback. It inherits --base-url and --api-key only if they can apply to it. */
async function chooseOverride(sources: Sources, model: string): Promise<RemoteChoice> {
  const { options, entries, stored } = sources;
  const given = { ...sources, options: { ...options, model } };
  const alone = { ...sources, options: { ...options, model, apiKey: undefined, baseUrl: undefined } };
  if (options.baseUrl === undefined) {
    const [first, second] = await Promise.all([choose(sources), choose(alone)]);
    return first.provider && first.provider === second.provider ? choose(given) : second;
  }
  const provider = model.includes("/") ? PROVIDERS.get(model.split("/")[0] ?? "") : undefined;
  const hasOwnAccess =
    entries.some(({ id }) => id === model) || (provider && (await findAccess(provider, options, stored)));
  return choose(hasOwnAccess ? alone : given);
}

export async function choose(sources: Sources): Promise<RemoteChoice> {
  const { options, entries } = sources;
  if (options.baseUrl !== undefined) {
    const url = requireEndpoint(options.baseUrl, "--base-url");
    const { model: id } = options;
    if (!id) throw noModel("--base-url needs the name of a model.", "Add `--model ID`.");
    const entry = entries.find((one) => one.base_url === url && (one.id === id || one.model_id === id));
    return chooseEndpoint(options, entry ?? { id }, url, entry?.id);
  }
  const name = options.model?.trim() || (await findDefaultModel(sources));
  const entry = entries.find(({ id }) => id === name);
  if (entry?.base_url) return chooseEndpoint(options, entry, entry.base_url, entry.id);
  const hasKey = async (provider: Provider): Promise<boolean> =>
    // --api-key doesn't say which provider it is for, and a wrong guess would send it to another company.
    !options.apiKey && (await findAccess(provider, options, sources.stored)) !== undefined;
  const meant = [entry?.provider, entry?.model_id ?? name].filter(Boolean).join("/");
  const ownNames = entries.map((one) => one.id);
  const { provider, id } = await resolveModelName(meant, hasKey, ownNames);
  const amending = entry ?? entries.find((one) => !one.base_url && one.id === `${provider.id}/${id}`);
  return chooseFromProvider(options, provider, id, amending);
}

async function findDefaultModel({ options, entries, stored }: Sources): Promise<string> {
  if (options.apiKey) throw noModel("--api-key doesn't say whose key it is.", "Add `--model PROVIDER/ID`.");
  for (const name of DEFAULT_MODELS.keys()) {
    const provider = PROVIDERS.get(name);
    if (provider && (await findAccess(provider, options, stored))) return `${name}/`;
  }
  const own = entries.find((entry) => entry.base_url);
  if (own) return own.id;
  const other = Object.keys(stored).find((name) => PROVIDERS.has(name));
  if (other) throw noModel("No model is chosen.", `Pass --model: \`rho models ${other}\` lists them.`);
  throw noModel("No model is configured.", HOW_TO_ADD);
}

const describeUnlisted = (
  id: string,
  provider: string,
  { thinking = "off" }: ModelOptions,
): Omit<Model<Api>, "api" | "baseUrl"> => ({
  id,
  name: id,
  provider,
  reasoning: thinking !== "off", // An unlisted model is assumed to think if the user asks it to.
  input: ["text"],
  cost: FREE,
  contextWindow: 0, // Unknown.
  maxTokens: UNLISTED_MAX_TOKENS,
});

/** Applies the user's entry to a model. A model on this machine with no price is free. */
function applyEntry(
  model: Model<Api>,
  entry: ModelEntry | undefined,
): Pick<RemoteChoice, "model" | "price" | "takesPdfs"> {
  const price = getEntryPrice(entry) ?? getListedPrice(model) ?? (isLocal(model.baseUrl) ? FREE : undefined);
  const hasPictures = entry?.pictures ?? model.input.includes("image");
  return {
    price,
    takesPdfs: entry?.pdfs ?? (hasPictures && PDF_PROVIDERS.includes(model.provider)),
    model: {
      ...model,
      cost: price ?? FREE,
      reasoning: entry?.thinking ?? model.reasoning,
      input: hasPictures ? ["text", "image"] : ["text"],
      contextWindow: entry?.context_window ?? model.contextWindow,
      maxTokens: entry?.max_tokens ?? model.maxTokens,
    },
  };
}

function howToPrice({ modelsFile }: ModelOptions, entryId: string | undefined, fields: Record<string, string>): string {
  const file = modelsFile?.path ?? MODELS_FILE;
  const named = Object.entries(fields).map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
  const where = entryId
    ? `To the [[model]] "${entryId}" in ${file}, add`
    : `In ${file}, add a [[model]] with ${named.join(", ")},`;
  return `${where} input_price and output_price, in dollars for a million tokens (0 if it is free).`;
}

function entryKey({ apiKey, env }: ModelOptions, entry: ModelEntry | undefined): Access | undefined {
  const variable = entry?.api_key_env;
  const key = firstKey({
    "--api-key": apiKey,
    ...(variable && { [variable]: env[variable] }),
    [MODELS_FILE]: entry?.api_key,
  });
  if (key || !variable) return key;
  throw noKey(`There is no API key for ${entry?.id}.`, `Set ${variable}.`);
}

export function chooseFromProvider(
  options: ModelOptions,
  provider: Provider,
  id: string,
  entry?: ModelEntry,
): RemoteChoice {
  const label = `${provider.id}/${id}`;
  let model = findListedModel(provider, id);
  if (!model) {
    const byFormat = [...Map.groupBy(provider.getModels(), ({ api }) => api).values()];
    const [commonest = []] = byFormat.sort((a, b) => b.length - a.length);
    const { api, baseUrl, headers } = commonest[0] as Model<Api>;
    model = { ...describeUnlisted(id, provider.id, options), api, baseUrl, headers };
    // An unlisted model is newer than the catalog, and Claude's newer models refuse a fixed budget for thinking.
    if (provider.id === "anthropic") model.compat = { forceAdaptiveThinking: true };
  }
  return {
    label,
    provider,
    ...applyEntry({ ...model, baseUrl: findUrlOverride(provider, options.env) ?? model.baseUrl }, entry),
    howToPrice: howToPrice(options, entry?.id, { id: label }),
    async access(stored) {
      const access = await findAccess(provider, options, stored, entryKey(options, entry));
      if (access) return access;
      throw await explainMissingKey(provider, label);
    },
  };
}

// Boundary: rho -> server. The URL is untrusted, so a provider's key is sent only if the URL is that provider's.
function chooseEndpoint(
  options: ModelOptions,
  entry: ModelEntry,
  url: string,
  entryId: string | undefined,
): RemoteChoice {
  const { provider: like = "openai", model_id: id = entry.id } = entry;
  if (!findProvider(like)) {
    const remedy = 'Write "openai" for an OpenAI-compatible server, or "anthropic" or "google".';
    const why = `in model "${entry.id}", there is no provider "${like}"`;
    throw unusableModels(options.modelsFile?.path ?? MODELS_FILE, why, remedy);
  }
  const { host, hostname, origin } = new URL(url);
  const owners = [...PROVIDERS.values()].filter((one) =>
    one.getModels().some(({ baseUrl }) => URL.parse(baseUrl)?.origin === origin),
  );
  const known = owners.map((owner) => findListedModel(owner, id)).find(Boolean);
  const api = entry.api ?? PROVIDER_FORMATS[like] ?? "openai-completions";
  // OpenAI now refuses `max_tokens`. Other servers may ignore `max_completion_tokens`, and so exceed the budget.
  const maxTokensField = /\.openai(\.azure)?\.com$/.test(hostname) ? "max_completion_tokens" : "max_tokens";
  const model: Model<Api> = {
    ...describeUnlisted(id, "endpoint", options),
    ...(known && { cost: known.cost, contextWindow: known.contextWindow, maxTokens: known.maxTokens }),
    api,
    baseUrl: api === "anthropic-messages" ? url.replace(/\/v1$/, "") : url, // Anthropic's SDK adds "/v1" itself.
    ...(api === "openai-completions" && {
      compat: { maxTokensField, supportsStore: false, supportsDeveloperRole: false },
    }),
  };
  return {
    label: entryId ?? `${id} at ${host}`,
    ...applyEntry(model, entry),
    howToPrice: howToPrice(options, entryId, { id, base_url: url }),
    async access(stored) {
      const isNamedByFlag = options.baseUrl !== undefined;
      const own = entryKey(options, entry) ?? firstKey(isNamedByFlag ? { RHO_API_KEY: options.env.RHO_API_KEY } : {});
      if (own) return own;
      for (const owner of owners) {
        const access = await findAccess(owner, options, { [owner.id]: stored[owner.id] } as StoredCredentials);
        if (access?.apiKey) return access;
      }
      if (isLocal(url)) return {};
      const where = isNamedByFlag
        ? "Set RHO_API_KEY"
        : `Give "${entry.id}" an api_key_env or an api_key in ${MODELS_FILE},`;
      throw noKey(
        `There is no API key for ${host}.`,
        `${where} or pass --api-key; any text will do if the server checks none. A provider's key is never sent to another endpoint.`,
      );
    },
  };
}
