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

/** Progress arrives in bursts of lines. One search for key files per burst is enough. */
const BURST_MS = 50;

/**
 * Removes secrets from whatever leaves rho: the values of `rho secret`, model keys, and the keys in the project's
 * files.
 */
export class Redaction {
  readonly #store: Store;
  readonly #projectKeys: ProjectKeys;
  /** Counts the running calls that could create a key file at any moment. */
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

  /** Redacts text, or one of rho's messages. `position` says where the text is, if it is part of a JSON value. */
  readonly redact = <T>(value: T, position?: Position): T => {
    const { redactor } = this.#store.lastHead;
    // Events and results don't re-read the key files, which keeps a warm call fast. A plugin's effects re-read them.
    if (typeof value !== "string") return redactor.json(value);
    this.#checkKeyFiles();
    return redactor.text(value, position) as T;
  };

  /** Returns where the end of `text` starts to look like an incomplete secret, or else the text's length. */
  readonly unfinishedAt = (text: string): number => this.#store.lastHead.redactor.unfinishedAt(text);

  /** Checks the project's key files, once for all the texts that are redacted together, such as a file's lines. */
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
   * Refreshes the project's keys around tool calls, and refuses input in which a tool would mistake a placeholder for
   * real text.
   */
  guardTools(ctx: Context): void {
    ctx.gate("*", ({ tool, input }, { owner, hints }) => {
      if (isPluginOwner(owner) || hints.runsPrograms === false) return;
      // Another runtime's tools have no hints, but they go by the names of rho's own.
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
