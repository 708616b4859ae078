import { RhoError } from "../kernel/errors.ts";
import type { ModelOptions, Script } from "./options.ts";

// Front ends ask this file whether there is a model before they start, so it loads neither pi nor its catalog.

export const PROVIDERS = {
  anthropic: {
    defaultModel: "claude-sonnet-5-5",
    ids: /^claude-/,
    keyVariable: "ANTHROPIC_API_KEY",
    urlVariable: "ANTHROPIC_BASE_URL",
    baseUrl: "https://api.anthropic.com",
  },
  openai: {
    defaultModel: "gpt-6.2-sol",
    ids: /^(gpt-|chat-|o\d)/,
    keyVariable: "OPENAI_API_KEY",
    urlVariable: "OPENAI_BASE_URL",
    baseUrl: "https://api.openai.com/v1",
  },
} as const;

type Provider = keyof typeof PROVIDERS;
const NAMES = Object.keys(PROVIDERS) as Provider[];

/** A model behind a socket. It holds a key: show its `label`, and never the whole. */
export interface RemoteChoice {
  provider: Provider | "endpoint";
  id: string;
  label: string;
  baseUrl: string;
  apiKey: string | undefined;
  /** The flag or variable that the key came from. */
  keySource: string | undefined;
}

export type ModelChoice = RemoteChoice | { provider: "script"; id: string; label: string; script: Script };

const HOW_TO_ADD =
  "Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name an OpenAI-compatible endpoint with " +
  "`--model ID --base-url URL` (for Ollama, the URL is http://localhost:11434/v1).";

const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

export function chooseModel(options: ModelOptions): ModelChoice {
  const { script, baseUrl, env } = options;
  if (script) return { provider: "script", id: "script", label: "scripted model", script };
  if (baseUrl !== undefined) return chooseEndpoint(options, parseUrl(baseUrl, "--base-url"));

  const { provider, id } = nameModel(options);
  const { keyVariable, urlVariable } = PROVIDERS[provider];
  const url = parseUrl(env[urlVariable]?.trim() || PROVIDERS[provider].baseUrl, urlVariable);
  const label = `${provider}/${id}`;
  const key = firstKey({ "--api-key": options.apiKey, [keyVariable]: env[keyVariable] });
  if (!key.apiKey) {
    throw new RhoError("no_key", {
      problem: `There is no API key for ${label}.`,
      remedy: `Set ${keyVariable}, or pass --api-key.`,
    });
  }
  return { provider, id, label, baseUrl: url.href.replace(/\/$/, ""), ...key };
}

function nameModel({ model, apiKey, env }: ModelOptions): { provider: Provider; id: string } {
  const withKey = NAMES.filter((name) => env[PROVIDERS[name].keyVariable]?.trim());
  if (!model) {
    // A guess could hand one company's key to another.
    if (apiKey) throw noModel("--api-key doesn't say whose key it is.", "Add `--model anthropic/ID` or `openai/ID`.");
    const [provider] = withKey;
    if (!provider) throw noModel("No model is configured.", HOW_TO_ADD);
    return { provider, id: PROVIDERS[provider].defaultModel };
  }
  const named = NAMES.find((name) => model.startsWith(`${name}/`));
  const id = named ? model.slice(named.length + 1) : model;
  const provider = named ?? NAMES.find((name) => PROVIDERS[name].ids.test(id));
  if (provider) return { provider, id: id || PROVIDERS[provider].defaultModel };
  throw noModel(
    `rho can't tell who serves the model ${JSON.stringify(model)}.`,
    "Write it as anthropic/ID or openai/ID, or add `--base-url URL` for an OpenAI-compatible endpoint.",
  );
}

// Boundary: rho -> any server that a flag names. A provider's key goes to that provider alone.
function chooseEndpoint({ model, apiKey, env }: ModelOptions, url: URL): RemoteChoice {
  if (!model) throw noModel("--base-url needs the name of a model.", "Add `--model ID`.");
  const keys: Record<string, string | undefined> = { "--api-key": apiKey, RHO_API_KEY: env.RHO_API_KEY };
  for (const { baseUrl, keyVariable } of Object.values(PROVIDERS)) {
    if (new URL(baseUrl).origin === url.origin) keys[keyVariable] = env[keyVariable];
  }
  const key = firstKey(keys);
  if (!key.apiKey && !LOOPBACK.test(url.hostname)) {
    throw new RhoError("no_key", {
      problem: `There is no API key for ${url.host}.`,
      remedy:
        "Set RHO_API_KEY or pass --api-key; any text will do if the server checks none. " +
        "OPENAI_API_KEY and ANTHROPIC_API_KEY are never sent to another endpoint.",
    });
  }
  const baseUrl = url.href.replace(/\/$/, "");
  return { provider: "endpoint", id: model, label: `${model} at ${url.host}`, baseUrl, ...key };
}

function firstKey(sources: Record<string, string | undefined>): Pick<RemoteChoice, "apiKey" | "keySource"> {
  const [keySource, given] = Object.entries(sources).find(([, key]) => key?.trim()) ?? [];
  const apiKey = given?.trim();
  if (apiKey && /[^ -~]/.test(apiKey)) {
    throw new RhoError("no_key", {
      problem: `${keySource} holds a line break or another character that no API key has.`,
      remedy: "Copy the key again.",
    });
  }
  // Given such a token, pi presents itself as Claude Code.
  if (apiKey?.includes("sk-ant-oat")) {
    throw new RhoError("no_key", {
      problem: `${keySource} holds a Claude subscription token, which works only for Claude Code.`,
      remedy: "Put an API key from the Anthropic Console there.",
    });
  }
  return { apiKey, keySource };
}

function parseUrl(text: string, source: string): URL {
  const url = URL.parse(text);
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search && !url.hash) return url;
  throw noModel(
    `${source} must be an http or https URL with no password or query.`,
    "Write it like http://localhost:11434/v1.",
  );
}

const noModel = (problem: string, remedy: string): RhoError => new RhoError("no_model", { problem, remedy });
