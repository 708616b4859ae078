// A rho can outlive its project, as `rho mcp` does in an editor. It must not lend its state to what takes that place.
import { statSync } from "node:fs";
import { join } from "node:path";
import type {} from "../../../agent/events.ts";
import { errorMessage, RhoError } from "../../../base/errors.ts";
import type { Context } from "../../../kernel/capability.ts";
import { folderStamp } from "./evidence.ts";
import { belongsTo, type Claim, noteIdentity } from "./identity.ts";

/** Cheap enough for every call. It changes when the folder or its .git is replaced, and when git writes. */
interface Glance {
  folder: string | undefined;
  gitChangedMs: number | undefined;
}

export class ProjectGuard {
  readonly #ctx: Context;
  readonly #claim: Claim;
  readonly #git: string;
  #seen: Glance;
  /** Turns and shell commands under way. What they do in the folder, even a clone, is this project's own work. */
  #working = 0;

  constructor(ctx: Context, claim: Claim) {
    this.#ctx = ctx;
    this.#claim = claim;
    this.#git = join(claim.root, ".git");
    this.#seen = this.#glance();
    ctx.gate("*", this.require);
    ctx.gateModel(this.require);
    ctx.wrap((_, call, run) => (call.owner === "shell" ? this.#during(run) : run()));
    let turn: Disposable | undefined;
    ctx.on("agent.start", () => (turn ??= this.#beginWork()));
    ctx.on("agent.end", () => {
      using _ended = turn;
      turn = undefined;
    });
  }

  #glance(): Glance {
    const folder = folderStamp(this.#claim.root);
    return { folder, gitChangedMs: folder ? statSync(this.#git, { throwIfNoEntry: false })?.ctimeMs : undefined };
  }

  #isSameProject(): boolean {
    const now = this.#glance();
    const isSameFolder = now.folder === this.#seen.folder;
    if (now.folder === undefined || (isSameFolder && now.gitChangedMs === this.#seen.gitChangedMs)) return true;
    if (!(isSameFolder && this.#working > 0) && !belongsTo(this.#claim, process.env)) return false;
    this.#note();
    this.#seen = now;
    return true;
  }

  /** A failure stops nothing: what was known of the project before is still true. */
  #note(): void {
    try {
      noteIdentity(this.#claim, process.env);
    } catch (error) {
      this.#ctx.emit("upkeep.failed", { task: "noting the project's identity", message: errorMessage(error) });
    }
  }

  /** Throws if another project has taken this one's place. */
  readonly require = (): void => {
    if (this.#isSameProject()) return;
    throw new RhoError("project_replaced", {
      problem: `${this.#claim.root} now holds another project than the one that this rho was started for.`,
      remedy: "Start rho again. The earlier project's state is kept, and `rho adopt` brings it back.",
    });
  };

  #beginWork(): Disposable | undefined {
    if (!this.#isSameProject()) return undefined;
    this.#working++;
    return {
      [Symbol.dispose]: () => {
        try {
          this.#isSameProject();
        } finally {
          this.#working--;
        }
      },
    };
  }

  async #during(run: () => unknown): Promise<unknown> {
    using _work = this.#beginWork();
    return await run();
  }
}
