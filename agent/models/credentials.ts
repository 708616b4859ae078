import { RhoError } from "../../base/errors.ts";

export interface SignIn {
  type: "oauth";
  access: string;
  refresh: string;
  /** When `access` expires, in milliseconds since 1970. */
  expires: number;
  clientId: string;
}

/** Plain JSON. A store must keep all of it, including fields that the store doesn't know. */
export type Credential = { type: "api_key"; key: string } | SignIn;

/** Where model keys and sign-ins are kept, each under its provider's name. */
export interface CredentialStore {
  /** Called before each request to a model. */
  read(): Promise<Record<string, Credential>>;
  /**
   * Replaces one credential with the result of `change`; `undefined` removes it, and a rejection changes nothing. Run
   * one update at a time, across all processes that share the store, because a refresh token works only once.
   */
  update(name: string, change: (current: Credential | undefined) => Promise<Credential | undefined>): Promise<void>;
}

/** The key under which a ChatGPT sign-in is stored. "openai" is left for an API key, so a user can have both. */
export const CHATGPT = "chatgpt";

const MAX_KEY_CHARS = 16_384;

export const FOR_CLAUDE_SUBSCRIBERS =
  "A Claude subscription is for Claude Code, and rho doesn't present itself as another product. Use it in Claude Code, " +
  "to which `rho mcp` serves rho's tools: `rho mcp install claude` sets that up. " +
  "rho's own agent needs an API key from the Anthropic Console: `rho login anthropic`.";

export const listSecrets = (credential: Credential): string[] =>
  credential.type === "oauth" ? [credential.access, credential.refresh] : [credential.key];

export const noKey = (problem: string, remedy: string): RhoError => new RhoError("no_key", { problem, remedy });

/** `source` names where the key came from, because an error must never quote the key itself. */
export function requireUsableKey(key: string, source: string): void {
  if (/[^ -~]/.test(key) || key.length > MAX_KEY_CHARS)
    throw noKey(`${source} holds a line break, or something else that no API key has.`, "Copy the key again.");
  // Given such a token, pi would present itself as Claude Code.
  if (key.includes("sk-ant-oat")) throw noKey(`${source} holds a Claude subscription token.`, FOR_CLAUDE_SUBSCRIBERS);
}
