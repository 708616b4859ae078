import { existsSync } from "node:fs";
import { homedir } from "node:os";
import type { AuthContext, Provider, ProviderEnv, ProviderHeaders } from "@earendil-works/pi-ai";
import type { RhoError } from "../../base/errors.ts";
import type { ModelOptions } from "../options.ts";
import { noModel } from "./catalog.ts";
import { CHATGPT, type Credential, noKey, requireUsableKey, type SignIn } from "./credentials.ts";
import { parseEndpoint } from "./entry.ts";

/** The credentials for a request. Only `source` is safe to show or log. */
export interface Access {
  /** The flag, variable or login that the key came from. Absent if the server needs no key. */
  source?: string;
  apiKey?: string;
  headers?: ProviderHeaders;
  env?: ProviderEnv;
  /** The sign-in's token may have expired, and must then be renewed before use. */
  signIn?: SignIn;
}

export type StoredCredentials = Record<string, Credential>;

const URL_VARIABLES = new Map([
  ["anthropic", "ANTHROPIC_BASE_URL"],
  ["openai", "OPENAI_BASE_URL"],
]);

/** These variables are hidden from pi, which would prefer them to an API key. They are mostly set for Claude Code. */
const HIDDEN = /^ANTHROPIC_(AUTH_TOKEN|OAUTH_TOKEN|FEDERATION_RULE_ID)$/;

export function requireEndpoint(text: string, source: string): string {
  const url = parseEndpoint(text);
  if (url) return url;
  const problem = `${source} must be an http or https URL with no password or query.`;
  throw noModel(problem, "Write it like http://localhost:11434/v1.");
}

/** Returns the URL that an environment variable sets for a provider, unless it is the usual one. */
export function findUrlOverride(provider: Provider, env: NodeJS.ProcessEnv): string | undefined {
  const variable = URL_VARIABLES.get(provider.id);
  const given = variable && env[variable]?.trim();
  const url = given ? requireEndpoint(given, variable) : undefined;
  return url === provider.baseUrl ? undefined : url;
}

/** Returns the first key that is set. `sources` maps the name of each source to its key. */
export function firstKey(sources: Record<string, string | undefined>): Access | undefined {
  const [source, given] = Object.entries(sources).find(([, key]) => key?.trim()) ?? [];
  if (!source || !given) return undefined;
  requireUsableKey(given.trim(), source);
  return { source, apiKey: given.trim() };
}

async function resolve(
  provider: Provider,
  read: (name: string) => string | undefined,
  given?: Access,
): Promise<Access | undefined> {
  const ctx: AuthContext = {
    env: async (name) => (HIDDEN.test(name) ? undefined : read(name)?.trim() || undefined),
    fileExists: async (path) => existsSync(path.replace(/^~/, homedir)),
  };
  const credential = given && { type: "api_key" as const, key: given.apiKey };
  const found = await provider.auth.apiKey?.resolve({ ctx, credential, signal: new AbortController().signal });
  if (!found) return undefined;
  const { apiKey, headers } = found.auth;
  const source = given?.source ?? found.source ?? "the environment";
  if (apiKey) requireUsableKey(apiKey, source);
  return { source, apiKey, headers, env: found.env };
}

/** Prefers the `given` key, then a sign-in, then the environment, then a stored key. Makes no request. */
export async function findAccess(
  provider: Provider,
  { env }: Pick<ModelOptions, "env">,
  stored: StoredCredentials,
  given?: Access,
): Promise<Access | undefined> {
  const read = (name: string): string | undefined => env[name];
  if (given) return resolve(provider, read, given);
  const signIn = stored[CHATGPT];
  // Boundary: rho -> server. A ChatGPT sign-in goes only to OpenAI, never to a server that OPENAI_BASE_URL names.
  if (provider.id === "openai" && signIn?.type === "oauth" && !findUrlOverride(provider, env)) {
    return { source: loginSource(CHATGPT), signIn };
  }
  const own = stored[provider.id];
  const found = await resolve(provider, read);
  if (found || own?.type !== "api_key") return found;
  return resolve(provider, read, { source: loginSource(provider.id), apiKey: own.key });
}

/** Lists the environment variables that a provider reads, its key's first, by recording which ones pi looks up. */
export async function listVariables(provider: Provider): Promise<string[]> {
  const asked: string[] = [];
  await resolve(provider, (name) => void asked.push(name));
  return asked;
}

export async function explainMissingKey(provider: Provider, label: string): Promise<RhoError> {
  const [variable, ...others] = await listVariables(provider);
  const signIn = provider.id === "openai" ? ` With a ChatGPT subscription, run \`rho login ${CHATGPT}\`.` : "";
  const alsoRead = others.length > 0 ? ` ${provider.name} also reads ${others.join(", ")}.` : "";
  const remedy = `Set ${variable}, run \`rho login ${provider.id}\`, or pass --api-key.${signIn}${alsoRead}`;
  return noKey(`There is no API key for ${label}.`, remedy);
}

/** The `source` of a key or a sign-in that rho has stored. */
export const loginSource = (provider: string): string => `rho login ${provider}`;
