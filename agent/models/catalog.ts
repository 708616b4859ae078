// The providers and models that pi knows, and how a model's name is resolved among them.
import type { Api, Model, Provider } from "@earendil-works/pi-ai";
import { registerLazyBedrockProvider } from "@earendil-works/pi-ai/lazy-bedrock-provider";
import { registerLazyOAuthFlows } from "@earendil-works/pi-ai/lazy-oauth";
import { builtinProviders } from "@earendil-works/pi-ai/providers/all";
import { closest } from "fastest-levenshtein";
import { RhoError } from "../../base/errors.ts";
import type { Price, Split } from "./price.ts";

// pi-ai otherwise imports these by computed paths, which a bundler can't follow.
registerLazyOAuthFlows();
registerLazyBedrockProvider();

/** Providers that rho refuses, each with a remedy. pi reaches them only by posing as another product. */
const LEFT_OUT = new Map([
  ["github-copilot", "Choose another provider."],
  ["openai-codex", "For a ChatGPT subscription, run `rho login chatgpt`."],
]);

export const PROVIDERS: ReadonlyMap<string, Provider> = new Map(
  builtinProviders()
    .filter((provider) => !LEFT_OUT.has(provider.id) && provider.getModels().length > 0)
    .map((provider) => [provider.id, provider]),
);

/** With no model named, the first of these providers that has a key is used. */
export const DEFAULT_MODELS: ReadonlyMap<string, string> = new Map([
  ["anthropic", "claude-sonnet-5-5"],
  ["openai", "gpt-6.2-sol"],
  ["google", "gemini-4-argon"],
  ["xai", "grok-4.7"],
  ["deepseek", "deepseek-v4-pro"],
  ["mistral", "mistral-medium-latest"],
  ["groq", "openai/gpt-oss-120b"],
  ["cerebras", "gpt-oss-120b"],
  ["openrouter", "moonshotai/kimi-k2.7-code"],
]);

/** Who makes each family of models. Resellers use the same ids, so a bare id such as "claude-..." means the maker. */
const MAKERS = new Map([
  ["anthropic", /^claude(-|$)/],
  ["openai", /^(gpt(-(?!oss)|$)|chat-|o\d)/],
  ["google", /^gemini(-|$)/],
  ["xai", /^grok(-|$)/],
]);

export const noModel = (problem: string, remedy: string): RhoError => new RhoError("no_model", { problem, remedy });

export const findListedModel = (provider: Provider, id: string): Model<Api> | undefined =>
  provider.getModels().find((model) => model.id === id);

export function findProvider(name: string): Provider | undefined {
  const remedy = LEFT_OUT.get(name);
  if (remedy) throw noModel(`rho doesn't use ${name}, as it would have to present itself as another product.`, remedy);
  return PROVIDERS.get(name);
}

/** The catalog's zero means unknown, not free. Cached tokens with no listed price are priced as ordinary input. */
export function getListedPrice({ cost }: Model<Api>): Price | undefined {
  if (!(cost.input + cost.output > 0)) return undefined;
  const filled = ({ input, output, cacheRead, cacheWrite }: Split): Split => ({
    input,
    output,
    cacheRead: cacheRead || input,
    cacheWrite: cacheWrite || input,
  });
  const tiers = cost.tiers?.map((tier) => ({ inputTokensAbove: tier.inputTokensAbove, ...filled(tier) }));
  return { ...filled(cost), ...(tiers && { tiers }) };
}

/** Resolves a family's name, such as "sonnet" or "claude-sonnet", to its newest model in the catalog. */
function newestClaude(name: string): string | undefined {
  const family = `claude-${name.replace(/^claude-/, "")}-`;
  return PROVIDERS.get("anthropic")
    ?.getModels()
    .map(({ id }) => id)
    .filter((id) => /^claude-[a-z]+-$/.test(family) && id.startsWith(family) && !/-\d{8}$/.test(id))
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))[0];
}

interface ProviderModel {
  provider: Provider;
  id: string;
}

function resolveWithin(provider: Provider, id: string): ProviderModel {
  const isFamily = /^(claude|gpt|gemini|grok)$/.test(id) && MAKERS.get(provider.id)?.test(id);
  if (id && !isFamily) return { provider, id: (provider.id === "anthropic" && newestClaude(id)) || id };
  const usual = DEFAULT_MODELS.get(provider.id);
  if (usual) return { provider, id: usual };
  throw noModel(`${provider.id} has no usual model.`, `Name one: \`rho models ${provider.id}\` lists them.`);
}

/**
 * Resolves `provider/ID`, a provider, a short name or a bare id. A model may be newer than the catalog, so an unlisted
 * id is accepted whenever its provider is clear.
 */
export async function resolveModelName(
  name: string,
  hasKey: (provider: Provider) => Promise<boolean>,
  otherNames: string[] = [],
): Promise<ProviderModel> {
  const [first = "", ...rest] = name.split("/");
  const named = findProvider(first);
  if (named) return resolveWithin(named, rest.join("/"));
  const maker = newestClaude(name) ? "anthropic" : MAKERS.keys().find((id) => MAKERS.get(id)?.test(name));
  const made = PROVIDERS.get(maker ?? "");
  if (made) return resolveWithin(made, name);

  const serving = [...PROVIDERS.values()].filter((provider) => findListedModel(provider, name));
  const keyed = await Promise.all(serving.map(hasKey));
  const likely = keyed.includes(true) ? serving.filter((_, index) => keyed[index]) : serving;
  const [provider, second] = likely;
  if (provider && !second) return { provider, id: name };
  const shown = JSON.stringify(name.slice(0, 100));
  if (provider) {
    const ids = likely.map(({ id }) => id).join(", ");
    throw noModel(`${shown} is served by ${ids}.`, `Say which, as in \`--model ${provider.id}/${name}\`.`);
  }
  const known = [...PROVIDERS.values()].flatMap((one) =>
    one.getModels().map(({ id }) => (rest.length > 0 ? `${one.id}/${id}` : id)),
  );
  const nearest = closest(name.slice(0, 100), [...otherNames, "sonnet", "opus", "haiku", ...known]);
  throw noModel(
    `rho can't tell who serves the model ${shown}. The nearest name is "${nearest}".`,
    "`rho models --all` lists them. For a server of your own, add `--base-url URL`, or put it in models.toml.",
  );
}
