import { isPluginOwner } from "../generations/register.ts";
import type { Store } from "../generations/store/store.ts";
import type { ToolWrapper } from "../kernel/capability.ts";
import { type Position, redactMessage } from "../kernel/redact.ts";
import type { Redactor } from "../sandbox/host/secrets.ts";
import { type ProjectKeys, projectKeys } from "../sandbox/secrets/project-keys.ts";
import type { ModelKeys } from "./model-keys.ts";

/** These read no file of keys, and run no program that could. */
const CONTAINED = new Set(["files", "authoring", "loop-tools", "web"]);

/** What every exit takes out: the values of `rho secret`, the models' keys, and the keys in the project's files. */
export class Redaction {
  readonly #store: Store;
  readonly #modelKeys: ModelKeys;
  readonly #projectKeys: ProjectKeys;

  constructor(root: string, store: Store, modelKeys: ModelKeys) {
    this.#store = store;
    this.#modelKeys = modelKeys;
    this.#projectKeys = projectKeys(root);
  }

  #redactors(): Redactor[] {
    const all = [this.#store.lastHead.redactor, this.#modelKeys.redactor, this.#projectKeys.redactor];
    return all.filter(({ isEmpty }) => !isEmpty);
  }

  /** Cleans text, or one of rho's messages. `position` says where a text stands, if it is part of a JSON value. */
  readonly redact = <T>(value: T, position?: Position): T => {
    // A plugin's warm call passes only messages, so it never waits for a search.
    if (typeof value === "string") this.#projectKeys.expireIfOld();
    const redactors = this.#redactors();
    if (redactors.length === 0) return value;
    const clean = (text: string, at?: Position): string => redactors.reduce((out, one) => one.text(out, at), text);
    return typeof value === "string" ? (clean(value, position) as T) : redactMessage(value, clean);
  };

  /** Where the word starts from which the rest of `text` could still become a secret, or else its length. */
  readonly unfinishedAt = (text: string): number =>
    Math.min(text.length, ...this.#redactors().map((redactor) => redactor.unfinishedAt(text)));

  /** Has the project's keys looked up before a tool's result leaves. A plugin's effects see to that themselves. */
  readonly aroundTools: ToolWrapper = (_action, { owner }, run) => {
    if (isPluginOwner(owner)) return run();
    const keys = this.#projectKeys;
    return Promise.try(run).finally(() => (CONTAINED.has(owner) ? keys.expireIfOld() : keys.expire()));
  };
}
