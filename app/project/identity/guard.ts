// A rho process can outlive its project, as `rho mcp` does in an editor. This guard stops it from using the old
// project's state for a new project at the same path.
import { statSync } from "node:fs";
import { join } from "node:path";
import type {} from "../../../agent/events.ts";
import { errorMessage, RhoError } from "../../../base/errors.ts";
import type { Context } from "../../../kernel/capability.ts";
import { stampFolder } from "./evidence.ts";
import { belongsTo, type ProjectState, recordIdentity } from "./identity.ts";

/** Cheap enough to read on every call. They change when the root or .git is replaced, or when git writes to .git. */
interface Stamps {
  folder: string | undefined;
  gitChangedMs: number | undefined;
}

export class ProjectGuard {
  readonly #ctx: Context;
  readonly #project: ProjectState;
  readonly #git: string;
  #seen: Stamps;
  /** Counts running turns and shell commands. If one of them replaces .git, this still counts as the same project. */
  #working = 0;

  constructor(ctx: Context, project: ProjectState) {
    this.#ctx = ctx;
    this.#project = project;
    this.#git = join(project.root, ".git");
    this.#seen = this.#readStamps();
    ctx.gate("*", this.require);
    ctx.gateModel(this.require);
    ctx.wrap((_, call, run) => (call.owner === "shell" ? this.#runAsWork(run) : run()));
    let turn: Disposable | undefined;
    ctx.on("agent.start", () => (turn ??= this.#beginWork()));
    ctx.on("agent.end", () => {
      using _ended = turn;
      turn = undefined;
    });
  }

  #readStamps(): Stamps {
    const folder = stampFolder(this.#project.root);
    return { folder, gitChangedMs: folder ? statSync(this.#git, { throwIfNoEntry: false })?.ctimeMs : undefined };
  }

  #isSameProject(): boolean {
    const now = this.#readStamps();
    const isSameFolder = now.folder === this.#seen.folder;
    if (now.folder === undefined || (isSameFolder && now.gitChangedMs === this.#seen.gitChangedMs)) return true;
    if (!(isSameFolder && this.#working > 0) && !belongsTo(this.#project, process.env)) return false;
    this.#record();
    this.#seen = now;
    return true;
  }

  /** Updates identity.json. A failure is reported, not thrown, since the identity recorded earlier is still valid. */
  #record(): void {
    try {
      recordIdentity(this.#project, process.env);
    } catch (error) {
      this.#ctx.emit("upkeep.failed", { task: "noting the project's identity", message: errorMessage(error) });
    }
  }

  /** Throws if another project has taken this one's place. */
  readonly require = (): void => {
    if (this.#isSameProject()) return;
    throw new RhoError("project_replaced", {
      problem: `${this.#project.root} now holds another project than the one that this rho was started for.`,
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

  async #runAsWork(run: () => unknown): Promise<unknown> {
    using _work = this.#beginWork();
    return await run();
  }
}
