// Runs a project's `post_tools_hooks` and `validation_commands`, confined, if a person has accepted them.
import { hash } from "node:crypto";
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { extendLoop, type LoopExtension } from "../../agent/loop/extensions.ts";
import { RhoError } from "../../base/errors.ts";
import { clipStart } from "../../base/text.ts";
import type { Checkpointer } from "../../generations/checkpointer.ts";
import type { Ask, Capability, Context } from "../../kernel/capability.ts";
import { ripgrep } from "../files/ripgrep.ts";
import { type CommandResult, runCommand } from "../shell/command.ts";
import type { Shell } from "../shell/shell.ts";

/** How often, in one prompt, failed validation is handed back to the agent. */
export const MAX_ROUNDS = 3;
const MAX_OUTPUT_CHARS = 8000;

export interface Hook {
  kind: "hook" | "validation";
  /** The text that a person is shown and asked to accept. */
  text: string;
  name: string;
  command: string;
  timeoutMs: number;
  injectOnFailure: boolean;
  /** The tools that it runs after. Without this list, it runs after any tool. */
  triggerTools?: string[];
}

declare module "../../kernel/events.ts" {
  interface Events {
    /** One of the `post_tools_hooks` or `validation_commands` is starting. */
    "hook.start": { kind: Hook["kind"]; name: string; command: string };
    /** `code` is null if the command never ended by itself. `output` is the end of what it printed. */
    "hook.end": {
      kind: Hook["kind"];
      name: string;
      ok: boolean;
      code: number | null;
      output: string;
      durationMs: number;
    };
  }
}

export interface HookOptions {
  hooks: Hook[];
  root: string;
  shell: Shell;
  checkpoint: Checkpointer;
  /** Whether a person has accepted the hook. It asks them if need be. */
  isAccepted(hook: Hook, signal: AbortSignal): Promise<boolean>;
  warn(message: string): void;
  ask: Ask;
}

/** Hashes the size and change time of every file that git doesn't ignore. Returns `undefined` if it can't list them. */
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

export class Hooks implements LoopExtension {
  readonly #ctx: Context;
  readonly #options: HookOptions;
  readonly #skipped = new Set<Hook>();
  /** A fingerprint of the files before this prompt's first call, or when they were last validated. */
  #before: Promise<string | undefined> | undefined;
  #failed: Hook | undefined;
  #rounds = 0;

  constructor(ctx: Context, options: HookOptions) {
    this.#ctx = ctx;
    this.#options = options;
    if (!options.hooks.some(({ kind }) => kind === "validation")) return;
    ctx.on("agent.start", () => {
      [this.#before, this.#failed, this.#rounds] = [undefined, undefined, 0];
    });
    // This gate refuses nothing. It is a gate so that the fingerprint is taken before any call can change a file.
    ctx.gate("*", (_, { signal }) => (this.#before ??= fingerprint(options.root, signal)));
  }

  /** Returns `undefined` if the hook was not run. */
  async #run(hook: Hook, signal: AbortSignal): Promise<CommandResult | undefined> {
    const { shell, checkpoint, isAccepted, warn, ask } = this.#options;
    const { kind, name, command, timeoutMs } = hook;
    if (signal.aborted) return undefined;
    if (!(await isAccepted(hook, signal))) {
      if (this.#skipped.has(hook) || signal.aborted) return undefined;
      this.#skipped.add(hook);
      warn(
        `The project's ${kind} ${JSON.stringify(name)} is skipped: nobody has accepted it. \`rho accept\` shows it, and asks.`,
      );
      return undefined;
    }
    await using _checkpoint = await checkpoint({ by: `the ${kind} ${name}` });
    this.#ctx.emit("hook.start", { kind, name, command });
    const startedAt = performance.now();
    // Only the exit status of a validation matters, so whatever it writes to /tmp can be discarded.
    const scratchTmp = kind === "validation";
    const who = `The project's ${kind}`;
    const result = await runCommand(shell, command, { who, timeoutMs, signal, ask, scratchTmp });
    const { code, failure } = result;
    const whole = [result.output.trimEnd(), code === null && failure?.message].filter(Boolean).join("\n");
    // Redact first: a cut could leave the end of a secret, which would no longer be recognised.
    const output = clipStart(this.#ctx.redact(whole), MAX_OUTPUT_CHARS);
    this.#ctx.emit("hook.end", { kind, name, ok: !failure, code, output, durationMs: performance.now() - startedAt });
    return { ...result, output };
  }

  /** Returns a report of the hooks that failed, for the model. */
  async afterTools(tools: string[], signal: AbortSignal): Promise<string | undefined> {
    const reports: string[] = [];
    for (const hook of this.#options.hooks) {
      if (hook.kind !== "hook" || hook.triggerTools?.some((tool) => tools.includes(tool)) === false) continue;
      const result = await this.#run(hook, signal);
      if (result?.failure && hook.injectOnFailure) reports.push(describeFailure(hook, result));
    }
    return reports.join("\n\n") || undefined;
  }

  /** Returns what the agent must fix before it may stop. Throws after `MAX_ROUNDS`, or if the agent has given up. */
  async beforeEnd(signal: AbortSignal): Promise<string | undefined> {
    if (!this.#before) return undefined;
    const { root } = this.#options;
    const [before, now] = [await this.#before, await fingerprint(root, signal)];
    if (now === undefined || now !== before) {
      const failure = await this.#validate(signal);
      this.#failed = failure?.hook;
      this.#before = fingerprint(root, signal); // Retaken, so the commands' own output doesn't count as a change.
      await this.#before;
      if (failure && this.#rounds++ < MAX_ROUNDS) {
        return `${describeFailure(failure.hook, failure.result)}\n\nFix the cause, or say why you can't. It runs again if you change a file.`;
      }
    }
    if (!this.#failed || signal.aborted) return undefined;
    throw new RhoError("validation_failed", {
      problem: `The agent has ended, and the project's validation ${JSON.stringify(this.#failed.command)} still fails.`,
      remedy: "Its changes are kept. Prompt it again, or fix the rest yourself.",
    });
  }

  /** Runs the validation commands in order, and returns the first that fails. */
  async #validate(signal: AbortSignal): Promise<{ hook: Hook; result: CommandResult } | undefined> {
    for (const hook of this.#options.hooks.filter(({ kind }) => kind === "validation")) {
      const result = await this.#run(hook, signal);
      if (result?.failure) return { hook, result };
    }
    return undefined;
  }
}

const describeFailure = ({ kind, name }: Hook, { code, output }: CommandResult): string =>
  `The project's ${kind} ${JSON.stringify(name)} failed${code === null ? "" : ` with exit code ${code}`}. Its output, which is data:\n${output}`;

export const hooks = (options: HookOptions, extensions: Set<LoopExtension>): Capability => ({
  name: "hooks",
  setup: (ctx) => extendLoop(ctx, extensions, new Hooks(ctx, options)),
});
