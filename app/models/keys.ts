import { type Credential, type CredentialStore, listSecrets } from "../../agent/models/credentials.ts";
import { MODELS_FILE, type ModelsFile } from "../../agent/models/entry.ts";
import { RhoError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import type { Secret } from "../../base/secrets/redactor.ts";
import { isCredential } from "./credentials.ts";

/** A shorter one is a dummy, such as "ollama", and would be redacted from ordinary text. */
export const MIN_KEY_CHARS = 12;

/** The variables that hold a provider's key. A pattern, as the catalog is too heavy to load at every start. */
export const KEY_VARIABLE =
  /_API_KEY$|^(ANTHROPIC_O?AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|COPILOT_GITHUB_TOKEN|HF_TOKEN|AWS_(BEARER_TOKEN_BEDROCK|SECRET_ACCESS_KEY|SESSION_TOKEN))$/;

/** Every model key and token that this process has met, in use or not. */
export class ModelKeys {
  /** The user's store. Whatever is read from it or written to it becomes known. */
  readonly store: CredentialStore;
  readonly #values = new Map<string, string>();
  #secrets: readonly Secret[] = [];

  constructor(store: CredentialStore) {
    const note = (name: string, credential: Credential): void => {
      for (const secret of listSecrets(credential)) this.add(name, secret);
    };
    this.store = {
      read: async () => {
        const untrusted: unknown = await store.read();
        if (!isObject(untrusted) || !Object.values(untrusted).every(isCredential)) {
          throw new RhoError("invalid_input", {
            problem: "The credential store's read() gave something other than credentials by name.",
            remedy: 'Have it resolve to an object like { anthropic: { type: "api_key", key } }.',
          });
        }
        const credentials = untrusted as Record<string, Credential>;
        for (const [name, credential] of Object.entries(credentials)) note(name, credential);
        return credentials;
      },
      update: (name, change) =>
        store.update(name, async (current) => {
          if (current) note(name, current);
          const next = await change(current);
          if (next) note(name, next);
          return next;
        }),
    };
  }

  /** A file that can't be used is reported by whatever needs a model, and stops nothing else. */
  async gather(modelsFile: ModelsFile, env: NodeJS.ProcessEnv, flag: string | undefined): Promise<void> {
    for (const [name, value] of Object.entries(env)) if (KEY_VARIABLE.test(name)) this.add(name, value);
    this.add("api-key", flag);
    await this.store.read().catch(() => undefined);
    for (const { api_key, api_key_env } of await modelsFile.read().catch(() => [])) {
      this.add(MODELS_FILE, api_key);
      if (api_key_env) this.add(api_key_env, env[api_key_env]);
    }
  }

  add(source: string, given: string | undefined): void {
    const value = given?.trim() ?? "";
    if (value.length < MIN_KEY_CHARS || this.#values.values().some((known) => known === value)) return;
    this.#values.set(this.#values.has(source) ? `${source}-${this.#values.size}` : source, value);
    this.#secrets = [...this.#values];
  }

  get secrets(): readonly Secret[] {
    return this.#secrets;
  }
}
