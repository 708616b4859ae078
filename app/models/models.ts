import {
  CHATGPT,
  type Credential,
  type CredentialStore,
  FOR_CLAUDE_SUBSCRIBERS,
  requireUsableKey,
} from "../../agent/models/credentials.ts";
import type { ModelList } from "../../agent/models/list.ts";
import type { Browser } from "../../agent/models/sign-in.ts";
import { type ModelOptions, SCRIPT_LABEL } from "../../agent/options.ts";
import { invalidInput } from "../../base/errors.ts";
import { resolveLimits } from "../../capabilities/budget/limits.ts";
import type { UsageReport } from "../../capabilities/budget/report.ts";
import type { Context } from "../../kernel/capability.ts";
import type { Configuration } from "../wiring/configuration.ts";
import { CredentialFile } from "./credentials.ts";

export { dollars } from "../../capabilities/budget/limits.ts";
export { CHATGPT, type ModelList, type UsageReport };

declare module "../../kernel/events.ts" {
  interface Events {
    "login.changed": { provider: string; set: boolean };
  }
}

/** The providers that have a stored key or sign-in. The keys themselves are left out. */
export interface Logins {
  logins: { provider: string; type: Credential["type"] }[];
}

/** Common names for providers that the catalog lists under another name. */
const NICKNAMES = new Map([
  ["gemini", "google"],
  ["grok", "xai"],
  ["codex", CHATGPT],
  ["openai-codex", CHATGPT],
]);

/** Backs `rho models`, `login`, `logout` and `usage`. The model catalog is loaded on first use. */
export class Models {
  readonly #ctx: Context;
  readonly #options: ModelOptions;
  readonly #store: CredentialStore;
  readonly #budget: Configuration["budget"];
  /** The model that a person has switched to during this run. */
  #chosen: string | undefined;

  constructor(ctx: Context, { model, keys, budget }: Pick<Configuration, "model" | "keys" | "budget">) {
    this.#ctx = ctx;
    this.#options = model;
    this.#store = keys.store;
    this.#budget = budget;
    ctx.on("agent.model", (event) => (this.#chosen = event.model));
  }

  /** Names the model that a prompt would use. Rejects, saying how to add one, if there is none. */
  async label(): Promise<string> {
    if (this.#options.script) return SCRIPT_LABEL;
    if (this.#chosen !== undefined) return this.#chosen;
    return (await (await import("../../agent/models/choose.ts")).chooseModel(this.#options)).label;
  }

  async list(which: { all?: boolean; search?: string }): Promise<ModelList> {
    return (await import("../../agent/models/list.ts")).listModels(this.#options, which);
  }

  async usage(days: number): Promise<UsageReport> {
    const { usageReport } = await import("../../capabilities/budget/report.ts");
    return usageReport(this.#budget.home, resolveLimits(this.#budget, this.#budget.project), days);
  }

  async logins(): Promise<Logins> {
    const stored = Object.entries(await this.#store.read());
    const logins = stored.map(([provider, { type }]) => ({ provider, type }));
    return { logins: logins.sort((a, b) => a.provider.localeCompare(b.provider, "en")) };
  }

  /** Returns the provider's id, or "chatgpt". `given` may be a key pasted by mistake, so no error quotes it. */
  async resolveProvider(given: string): Promise<string> {
    const lower = given.trim().toLowerCase();
    const name = NICKNAMES.get(lower) ?? lower;
    if (/^claude/.test(name)) throw invalidInput("rho has no sign-in for Claude.", FOR_CLAUDE_SUBSCRIBERS);
    const { PROVIDERS, findProvider } = await import("../../agent/models/catalog.ts");
    if (name === CHATGPT || findProvider(name)) return name;
    throw invalidInput(
      "That is not a provider's name.",
      `Name ${CHATGPT}, or one of these, whose key is then asked for: ${[...PROVIDERS.keys()].join(", ")}.`,
    );
  }

  async #set(provider: string, credential: Credential | undefined): Promise<void> {
    await this.#store.update(provider, async () => credential);
    this.#ctx.emit("login.changed", { provider, set: credential !== undefined });
  }

  /** Stores a key. If an environment variable or a sign-in overrides it, returns the name of that source. */
  async setKey(provider: string, given: string): Promise<string | undefined> {
    const key = given.trim();
    if (!key) throw invalidInput("No key was given.", "Paste it when asked, or pipe it in.");
    requireUsableKey(key, "What was given");
    if (/[\s"']|^[A-Z_]+=./.test(key))
      throw invalidInput("That is more than a key.", "Give it with no name, quotes or spaces.");
    await this.#set(provider, { type: "api_key", key });
    const { models } = await this.list({ search: `${provider}/` }).catch(() => ({ models: [] }));
    const keyFrom = models.find(({ name }) => name.startsWith(`${provider}/`))?.keyFrom;
    const { loginSource } = await import("../../agent/models/access.ts");
    return keyFrom && keyFrom !== loginSource(provider) ? keyFrom : undefined;
  }

  async signIn(browser: Browser, signal: AbortSignal): Promise<void> {
    const { signInWithChatGpt } = await import("../../agent/models/sign-in.ts");
    const deviceId = await new CredentialFile(this.#budget.home).deviceId();
    await this.#set(CHATGPT, await signInWithChatGpt(deviceId, browser, signal, process.env));
  }

  /** Removes a stored key or sign-in. The name may be left out if only one is stored. */
  async logout(given: string | undefined): Promise<string> {
    const names = (await this.logins()).logins.map(({ provider }) => provider);
    const lower = given?.trim().toLowerCase() ?? (names.length === 1 ? names[0] : undefined);
    const provider = names.find((name) => name === (NICKNAMES.get(lower ?? "") ?? lower));
    if (names.length === 0) {
      throw invalidInput("No key or sign-in is stored.", "A key in a variable or in models.toml is removed there.");
    }
    if (!provider) {
      throw invalidInput(
        given === undefined ? "Several are stored." : "Nothing is stored under that name.",
        `Name one of: ${names.join(", ")}.`,
      );
    }
    await this.#set(provider, undefined);
    return provider;
  }
}
