import type { GenerationService, Status } from "../../app/service/generations.ts";
import { bold, green, lines, type Part, type Text, t, yellow } from "./text.ts";

interface Output {
  print(text: Text): void;
  warn(text: Text): void;
  /** Called with the project's status each time that it is read. */
  onStatus?(status: Status): void;
}

/** Prints a line when any process activates a generation, pauses a plugin, sets safe mode or drops a proposal. */
export class News implements AsyncDisposable {
  readonly #generations: GenerationService;
  readonly #output: Output;
  readonly #stopped = new AbortController();
  readonly #following: Promise<void>;
  #known: Status | undefined;
  #isQuiet = false;

  constructor(generations: GenerationService, output: Output) {
    this.#generations = generations;
    this.#output = output;
    this.#following = this.#follow().catch((error) => output.warn(yellow(`Changes can't be followed: ${error}`)));
  }

  async #follow(): Promise<void> {
    for await (const _ of this.#generations.follow(this.#stopped.signal)) this.report();
  }

  /** Runs `work` without reporting what it changes, for a command that prints its own result. */
  async quietly(work: () => Promise<void>): Promise<void> {
    this.#isQuiet = true;
    try {
      await work();
      this.report();
    } finally {
      this.#isQuiet = false;
    }
  }

  /** Prints what has changed since the last time. */
  report(): void {
    const now = this.#generations.status();
    const before = this.#known ?? now;
    this.#known = now;
    this.#output.onStatus?.(now);
    const made = this.#generations.after(before.generation).filter(({ generation }) => generation <= now.generation);
    const wasPaused = (name: string): boolean =>
      before.plugins.some((old) => old.name === name && old.state === "paused");
    const news: Part[] = [
      ...made.map(
        ({ generation, kind, reason }) =>
          t`${(kind === "revert" ? yellow : green)("●")} ${bold(`Generation ${generation}`)} is active, ${reason}`,
      ),
      ...now.plugins.flatMap(({ name, reason }) =>
        reason && !now.safeMode && !wasPaused(name) ? [yellow(`● ${name} is paused. ${reason}`)] : [],
      ),
    ];
    if (now.safeMode !== before.safeMode)
      news.push(yellow(now.safeMode ? `● Safe mode is on. ${now.safeModeReason}` : "● Safe mode is off."));
    if (before.proposal && !now.proposal && made.length === 0) news.push("● The proposal was rejected or withdrawn.");
    if (news.length > 0 && !this.#isQuiet) this.#output.print(lines(news));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopped.abort();
    await this.#following;
    this.report();
  }
}
