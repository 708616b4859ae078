import { hash } from "node:crypto";
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { RhoError } from "../../base/errors.ts";
import { clipStart } from "../../base/text.ts";
import { ripgrep } from "../../capabilities/files/ripgrep.ts";
import { type Ran, runCommand } from "../../capabilities/shell/command.ts";
import type { Shell } from "../../capabilities/shell/shell.ts";
import type { Checkpointer } from "../../generations/checkpointer.ts";
import type { Ask, Context } from "../../kernel/capability.ts";
import type { Accepted } from "./accepted.ts";
import type {} from "./events.ts";
import type { Hook } from "./settings.ts";

/** How often, in one prompt, failed validation is handed back to the agent. */
export const MAX_ROUNDS = 3;
const MAX_OUTPUT_CHARS = 8000;

export interface HookParts {
  root: string;
  shell: Shell;
  checkpoint: Checkpointer;
  accepted: Accepted;
  ask: Ask;
  redact(text: string): string;
}

/** Changes when a file that git wouldn't ignore does, whoever changed it. Undefined if that can't be told. */
async function fingerprint(root: string, signal: AbortSignal): Promise<string | undefined> {
  const files: unknown[] = [];
  const args = ["--files", "--glob=!/.rho", "--glob=!/rho.lock"];
  try {
    for await (const [, path = ""] of ripgrep(root, args, /^([^\0]*)\0/, signal)) {
      const entry = lstatSync(join(root, path), { throwIfNoEntry: false });
      files.push([path, entry?.size, entry?.ctimeMs]);
    }
    return hash("sha256", JSON.stringify(files));
  } catch {
    return undefined;
  }
}

/** Runs a project's `post_tools_hooks` and `validation_commands`: those that a person has accepted, confined. */
export class Hooks {
  readonly #ctx: Context;
  readonly #hooks: Hook[];
  readonly #parts: HookParts;
  readonly #skipped = new Set<Hook>();
  /** The files as they were before this prompt's first call, or when they were last validated. */
  #before: Promise<string | undefined> | undefined;
  #failed: Hook | undefined;
  #rounds = 0;

  constructor(ctx: Context, hooks: Hook[], parts: HookParts) {
    this.#ctx = ctx;
    this.#hooks = hooks;
    this.#parts = parts;
    if (!hooks.some(({ kind }) => kind === "validation")) return;
    ctx.on("agent.start", () => {
      [this.#before, this.#failed, this.#rounds] = [undefined, undefined, 0];
    });
    // It vetoes nothing. As a gate, it is done before the call can change a file.
    ctx.gate("*", (_, { signal }) => (this.#before ??= fingerprint(parts.root, signal)));
  }

  /** Undefined if it was not run. */
  async #run(hook: Hook, signal: AbortSignal): Promise<Ran | undefined> {
    const { shell, checkpoint, accepted, ask, redact } = this.#parts;
    const { kind, name, command, timeoutMs } = hook;
    if (signal.aborted) return undefined;
    if (!(await accepted.accepted(kind, hook.text, ask, signal))) {
      if (this.#skipped.has(hook) || signal.aborted) return undefined;
      this.#skipped.add(hook);
      const message = `The project's ${kind} ${JSON.stringify(name)} is skipped: nobody has accepted it. \`rho accept\` shows it, and asks.`;
      this.#ctx.emit("project.warning", { message });
      return undefined;
    }
    await using _kept = await checkpoint({ by: `the ${kind} ${name}` });
    this.#ctx.emit("hook.start", { kind, name, command });
    const startedAt = performance.now();
    // Validation is run for its verdict, so nothing that it leaves in /tmp is missed.
    const scratchTmp = kind === "validation";
    const ran = await runCommand(shell, command, { who: `The project's ${kind}`, timeoutMs, signal, ask, scratchTmp });
    const { code, failure } = ran;
    // Redacted first: a cut could leave the end of a secret, which no longer matches.
    const whole = redact([ran.output.trimEnd(), code === null && failure?.message].filter(Boolean).join("\n"));
    const output = clipStart(whole, MAX_OUTPUT_CHARS);
    this.#ctx.emit("hook.end", { kind, name, ok: !failure, code, output, durationMs: performance.now() - startedAt });
    return { ...ran, output };
  }

  /** What the agent is told of hooks that failed. */
  async afterTools(tools: string[], signal: AbortSignal): Promise<string | undefined> {
    const told: string[] = [];
    for (const hook of this.#hooks) {
      if (hook.kind !== "hook" || hook.triggerTools?.some((tool) => tools.includes(tool)) === false) continue;
      const ran = await this.#run(hook, signal);
      if (ran?.failure && hook.injectOnFailure) told.push(report(hook, ran));
    }
    return told.join("\n\n") || undefined;
  }

  /** What the agent must mend before it may end. Throws once it has had its chances, or has given up. */
  async beforeEnd(signal: AbortSignal): Promise<string | undefined> {
    if (!this.#before) return undefined;
    const { root } = this.#parts;
    const [before, now] = [await this.#before, await fingerprint(root, signal)];
    if (now === undefined || now !== before) {
      const failure = await this.#validate(signal);
      this.#failed = failure?.hook;
      this.#before = fingerprint(root, signal); // What the commands wrote is not the agent's change.
      await this.#before;
      if (failure && this.#rounds++ < MAX_ROUNDS) {
        return `${report(failure.hook, failure.ran)}\n\nMend the cause, or say why you can't. It runs again if you change a file.`;
      }
    }
    if (!this.#failed || signal.aborted) return undefined;
    throw new RhoError("validation_failed", {
      problem: `The agent has ended, and the project's validation ${JSON.stringify(this.#failed.command)} still fails.`,
      remedy: "Its changes are kept. Prompt it again, or mend the rest yourself.",
    });
  }

  /** In order, up to the first that fails. */
  async #validate(signal: AbortSignal): Promise<{ hook: Hook; ran: Ran } | undefined> {
    for (const hook of this.#hooks.filter(({ kind }) => kind === "validation")) {
      const ran = await this.#run(hook, signal);
      if (ran?.failure) return { hook, ran };
    }
    return undefined;
  }
}

const report = ({ kind, name }: Hook, { code, output }: Ran): string =>
  `The project's ${kind} ${JSON.stringify(name)} failed${code === null ? "" : ` with exit code ${code}`}. Its output, which is data:\n${output}`;
