import type { Position } from "../../base/secrets/json.ts";
import { requireRealCommand, requireRealInput } from "../../base/secrets/placeholders.ts";
import type { Secret } from "../../base/secrets/redactor.ts";
import { isPluginOwner } from "../../generations/active/register.ts";
import type { Store } from "../../generations/store/store.ts";
import { BUILT_IN_TOOLS } from "../../kernel/built-in-tools.ts";
import type { Context } from "../../kernel/capability.ts";
import type { ToolHints } from "../../kernel/hints.ts";
import { type ProjectKeys, projectKeys } from "../../sandbox/secrets/project-keys.ts";
import type { ModelKeys } from "../models/keys.ts";

/** While a program prints, the project is searched for key files, such as .env, at most this often. */
const BURST_MS = 50;

/** Removes secrets from whatever leaves rho: `rho secret` values, model keys, and keys in files such as .env. */
export class Redaction {
  readonly #store: Store;
  readonly #projectKeys: ProjectKeys;
  /** Counts the running calls that run programs, which could create and print a key file at any moment. */
  #running = 0;
  #searchedAt = 0;
  #hasChecked = false;

  constructor(root: string, store: Store, modelKeys: ModelKeys) {
    this.#store = store;
    this.#projectKeys = projectKeys(root);
    let last: { fromModels?: unknown; fromProject?: unknown; all: Secret[] } = { all: [] };
    store.otherSecrets = () => {
      const [fromModels, fromProject] = [modelKeys.secrets, this.#projectKeys.secrets];
      if (fromModels !== last.fromModels || fromProject !== last.fromProject) {
        last = { fromModels, fromProject, all: [...fromModels, ...fromProject] };
      }
      return last.all;
    };
  }

  /** Redacts a string or a JSON value. For a string taken from JSON, `position` says which field it came from. */
  readonly redact = <T>(value: T, position?: Position): T => {
    const { redactor } = this.#store.lastHead;
    // JSON (events and results) skips the check, to keep calls fast. A plugin's file reads refresh the keys instead.
    if (typeof value !== "string") return redactor.json(value);
    this.#checkKeyFiles();
    return redactor.text(value, position) as T;
  };

  /** Returns where the end of `text` starts to look like an incomplete secret, or else the text's length. */
  readonly unfinishedAt = (text: string): number => this.#store.lastHead.redactor.unfinishedAt(text);

  /** Checks the project's key files at most once per tick, so that redacting a file's lines costs one check. */
  #checkKeyFiles(): void {
    if (this.#hasChecked) return;
    this.#hasChecked = true;
    queueMicrotask(() => (this.#hasChecked = false));
    if (this.#running === 0 || performance.now() - this.#searchedAt < BURST_MS) this.#projectKeys.expireLazily();
    else this.#search();
  }

  #search(): void {
    this.#projectKeys.search();
    this.#searchedAt = performance.now();
  }

  /**
   * Searches for key files around tool calls. Refuses a command or a write whose input has a secret's placeholder,
   * which would be used in place of the real value.
   */
  guardTools(ctx: Context): void {
    ctx.gate("*", ({ tool, input }, { owner, hints }) => {
      if (isPluginOwner(owner) || hints.runsPrograms === false) return;
      // A `--runtime` agent's tools have no hints, but have the names of rho's own, so `writes` is looked up by name.
      const isWriter = (BUILT_IN_TOOLS.get(tool)?.writes ?? "nothing") !== "nothing";
      if (owner === "shell") requireRealCommand(JSON.stringify(input));
      else if (hints.runsPrograms || isWriter) requireRealInput(input);
      // The search runs before the call as well as after it, because a command can print a file and then delete it.
      this.#search();
    });
    ctx.wrap((_action, { owner, hints }, run) => (isPluginOwner(owner) ? run() : this.#trackCall(hints, run)));
    ctx.on("trial.start", () => this.#search());
  }

  async #trackCall({ runsPrograms }: ToolHints, run: () => unknown): Promise<unknown> {
    if (runsPrograms) this.#running++;
    try {
      return await run();
    } finally {
      if (runsPrograms) this.#running--;
      if (runsPrograms === false) this.#projectKeys.expireLazily();
      else this.#projectKeys.expire();
    }
  }
}
