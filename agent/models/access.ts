import { existsSync } from "node:fs";
import { homedir } from "node:os";
import type { AuthContext, Provider, ProviderEnv, ProviderHeaders } from "@earendil-works/pi-ai";
import type { RhoError } from "../../base/errors.ts";
import type { ModelOptions } from "../options.ts";
import { noModel } from "./catalog.ts";
import { CHATGPT, type Credential, noKey, requireUsableKey, type SignIn } from "./credentials.ts";
import { parseEndpoint } from "./entry.ts";

/** What lets a request in. It holds a key: show its `source`, and never the whole. */
export interface Access {
  /** The flag, variable or login that it came from. Absent if the server needs none. */
  source?: string;
  apiKey?: string;
  headers?: ProviderHeaders;
  env?: ProviderEnv;
  /** Its token may have to be renewed first. */
  signIn?: SignIn;
}

export type StoredCredentials = Record<string, Credential>;

const URL_VARIABLES = new Map([
  ["anthropic", "ANTHROPIC_BASE_URL"],
  ["openai", "OPENAI_BASE_URL"],
]);

/** pi would prefer these to an API key, and they are mostly set for Claude Code. */
const UNREAD = /^ANTHROPIC_(AUTH_TOKEN|OAUTH_TOKEN|FEDERATION_RULE_ID)$/;

export function requireEndpoint(text: string, source: string): string {
  const url = parseEndpoint(text);
  if (url) return url;
  const problem = `${source} must be an http or https URL with no password or query.`;
  throw noModel(problem, "Write it like http://localhost:11434/v1.");
}

/** Where the environment has moved a provider to, if anywhere. */
export function findUrlOverride(provider: Provider, env: NodeJS.ProcessEnv): string | undefined {
  const variable = URL_VARIABLES.get(provider.id);
  const given = variable && env[variable]?.trim();
  const url = given ? requireEndpoint(given, variable) : undefined;
  return url === provider.baseUrl ? undefined : url;
}

/** The first of these that is set, by where it came from. */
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
    env: async (name) => (UNREAD.test(name) ? undefined : read(name)?.trim() || undefined),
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

/** A key that was given outright, then a sign-in, then the environment, then a stored key. It sends nothing. */
export async function findAccess(
  provider: Provider,
  { env }: Pick<ModelOptions, "env">,
  stored: StoredCredentials,
  given?: Access,
): Promise<Access | undefined> {
  const read = (name: string): string | undefined => env[name];
  if (given) return resolve(provider, read, given);
  const signIn = stored[CHATGPT];
  // Boundary: rho -> any server that a variable names. A sign-in is the user's account, and goes to OpenAI alone.
  if (provider.id === "openai" && signIn?.type === "oauth" && !findUrlOverride(provider, env)) {
    return { source: loginSource(CHATGPT), signIn };
  }
  const own = stored[provider.id];
  const found = await resolve(provider, read);
  if (found || own?.type !== "api_key") return found;
  return resolve(provider, read, { source: loginSource(provider.id), apiKey: own.key });
}

/** The variables that a provider looks at, its key's first. pi has no list of them, but asks for each. */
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
