import { type Credential, type CredentialStore, listSecrets } from "../../agent/models/credentials.ts";
import { MODELS_FILE, type ModelsFile } from "../../agent/models/entry.ts";
import { invalidInput } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import type { Secret } from "../../base/secrets/redactor.ts";
import { isCredential } from "./credentials.ts";

/** A shorter key is a dummy, such as "ollama", and redacting it would damage ordinary text. */
const MIN_KEY_CHARS = 12;

/** Matches the variables that hold providers' keys. The model catalog lists them, but is too slow to load at start. */
export const KEY_VARIABLE =
  /_API_KEY$|^(ANTHROPIC_O?AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|COPILOT_GITHUB_TOKEN|HF_TOKEN|AWS_(BEARER_TOKEN_BEDROCK|SECRET_ACCESS_KEY|SESSION_TOKEN))$/;

/** Collects every model key and token that this process has seen, used or not, so that all of them are redacted. */
export class ModelKeys {
  /** Wraps the user's store, and collects each key that is read from it or written to it. */
  readonly store: CredentialStore;
  readonly #values = new Map<string, string>();
  /** Adding a key replaces this array, so comparing it by identity shows a change. */
  secrets: readonly Secret[] = [];

  constructor(store: CredentialStore) {
    const note = (name: string, credential: Credential): void => {
      for (const secret of listSecrets(credential)) this.add(name, secret);
    };
    this.store = {
      read: async () => {
        const untrusted: unknown = await store.read();
        if (!isObject(untrusted) || !Object.values(untrusted).every(isCredential)) {
          throw invalidInput(
            "The credential store's read() gave something other than credentials by name.",
            'Have it resolve to an object like { anthropic: { type: "api_key", key } }.',
          );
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

  /** Collects keys from every source. A broken file is skipped here, and reported when a model is first needed. */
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
    this.secrets = [...this.#values];
  }
}
