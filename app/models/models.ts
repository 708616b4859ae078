import { loginSource } from "../../agent/models/access.ts";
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
import { RhoError } from "../../base/errors.ts";
import type { BudgetOptions } from "../../capabilities/budget/budget.ts";
import { resolveLimits } from "../../capabilities/budget/limits.ts";
import { type UsageReport, usageReport } from "../../capabilities/budget/report.ts";
import type { Context } from "../../kernel/capability.ts";
import { CredentialFile } from "./credentials.ts";
import type { ModelKeys } from "./keys.ts";

export { dollars } from "../../capabilities/budget/limits.ts";
export type { ModelList, UsageReport };
export { CHATGPT };

declare module "../../kernel/events.ts" {
  interface Events {
    "login.changed": { provider: string; set: boolean };
  }
}

export interface UsersModels {
  model: ModelOptions;
  keys: ModelKeys;
  budget: BudgetOptions & { home: string };
}

/** What is stored. Never a key. */
export interface Logins {
  logins: { provider: string; type: Credential["type"] }[];
}

/** What people call a provider that the catalog has under another name. */
const NICKNAMES = new Map([
  ["gemini", "google"],
  ["grok", "xai"],
  ["codex", CHATGPT],
  ["openai-codex", CHATGPT],
]);

const invalid = (problem: string, remedy: string): RhoError => new RhoError("invalid_input", { problem, remedy });

/** Models, their keys and what they have cost. The catalog is loaded on first use. */
export class Models {
  readonly #ctx: Context;
  readonly #options: ModelOptions;
  readonly #store: CredentialStore;
  readonly #budget: UsersModels["budget"];
  /** The model that a person has changed to. */
  #chosen: string | undefined;

  constructor(ctx: Context, { model, keys, budget }: UsersModels) {
    this.#ctx = ctx;
    this.#options = model;
    this.#store = keys.store;
    this.#budget = budget;
    ctx.on("agent.model", ({ model: label }) => {
      this.#chosen = label;
    });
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

  usage(days: number): Promise<UsageReport> {
    return usageReport(this.#budget.home, resolveLimits(this.#budget, this.#budget.project), days);
  }

  async logins(): Promise<Logins> {
    const stored = Object.entries(await this.#store.read());
    const logins = stored.map(([provider, { type }]) => ({ provider, type }));
    return { logins: logins.sort((a, b) => a.provider.localeCompare(b.provider, "en")) };
  }

  /** The provider that is meant, or "chatgpt". What was given may be a key by mistake, so no message repeats it. */
  async providerFor(given: string): Promise<string> {
    const lower = given.trim().toLowerCase();
    const name = NICKNAMES.get(lower) ?? lower;
    if (/^claude/.test(name)) throw invalid("rho has no sign-in for Claude.", FOR_CLAUDE_SUBSCRIBERS);
    const { PROVIDERS, findProvider } = await import("../../agent/models/catalog.ts");
    if (name === CHATGPT || findProvider(name)) return name;
    throw invalid(
      "That is not a provider's name.",
      `Name ${CHATGPT}, or one of these, whose key is then asked for: ${[...PROVIDERS.keys()].join(", ")}.`,
    );
  }

  async #set(provider: string, credential: Credential): Promise<void> {
    await this.#store.update(provider, async () => credential);
    this.#ctx.emit("login.changed", { provider, set: true });
  }

  /** Resolves to the variable or sign-in that comes before the stored key, if one does. */
  async setKey(provider: string, given: string): Promise<string | undefined> {
    const key = given.trim();
    if (!key) throw invalid("No key was given.", "Paste it when asked, or pipe it in.");
    requireUsableKey(key, "What was given");
    if (/[\s"']|^[A-Z_]+=./.test(key))
      throw invalid("That is more than a key.", "Give it with no name, quotes or spaces.");
    await this.#set(provider, { type: "api_key", key });
    const { models } = await this.list({ search: `${provider}/` }).catch(() => ({ models: [] }));
    const keyFrom = models.find(({ name }) => name.startsWith(`${provider}/`))?.keyFrom;
    return keyFrom && keyFrom !== loginSource(provider) ? keyFrom : undefined;
  }

  async signIn(browser: Browser, signal: AbortSignal): Promise<void> {
    const { signInWithChatGpt } = await import("../../agent/models/sign-in.ts");
    const deviceId = await new CredentialFile(this.#budget.home).deviceId();
    await this.#set(CHATGPT, await signInWithChatGpt(deviceId, browser, signal));
  }

  /** With no name, the only one that there is. */
  async logout(given: string | undefined): Promise<string> {
    const names = (await this.logins()).logins.map(({ provider }) => provider);
    const lower = given?.trim().toLowerCase() ?? (names.length === 1 ? names[0] : undefined);
    const provider = names.find((name) => name === (NICKNAMES.get(lower ?? "") ?? lower));
    if (names.length === 0) {
      throw invalid("No key or sign-in is stored.", "A key in a variable or in models.toml is removed there.");
    }
    if (!provider) {
      throw invalid(
        given === undefined ? "Several are stored." : "Nothing is stored under that name.",
        `Name one of: ${names.join(", ")}.`,
      );
    }
    await this.#store.update(provider, async () => undefined);
    this.#ctx.emit("login.changed", { provider, set: false });
    return provider;
  }
}
