import type { Command } from "commander";
import type { ServiceOptions } from "../../../app/options.ts";
import type { Project } from "../../../app/project/project.ts";
import type { Service } from "../../../app/service/service.ts";
import { cancelled } from "../../../base/abort.ts";
import { errorCode, RhoError, toFailure } from "../../../base/errors.ts";
import type { Event } from "../../../kernel/events.ts";
import { block, jsonText, type Part, type Text, t, yellow } from "../text.ts";
import { failureView } from "../views/failure.ts";
import type { JsonStream } from "./json-stream.ts";
import { type QuestionOptions, Terminal } from "./terminal.ts";

/** The flags that every command takes, and those of the agent. */
export interface Flags extends ServiceOptions {
  directory?: string;
  json?: boolean;
  outputFormat?: string;
  plain?: boolean;
  promptFile?: string;
  showThinking?: boolean;
}

export const usage = (problem: string, remedy?: string): RhoError => new RhoError("usage", { problem, remedy });

/** What `Cli` needs from particular front ends. shared/ may not import those, so main.ts passes these in. */
export interface FrontEnds {
  createProgram(cli: Cli): Command;
  serveTools: ServiceOptions["serveTools"];
}

/** One run of `rho`: its flags, terminal, exit status and open project. In a chat, it runs many commands. */
export class Cli implements AsyncDisposable {
  /** The full-screen interface (tui/) swaps in its own `Terminal` while it runs. */
  terminal: Terminal = new Terminal(() => this.interrupt());
  flags: Flags = {};
  status = 0;
  /** True in a chat. The chat reads stdin, so no command may. */
  isRepl = false;
  /** Set only with `--output-format stream-json`. */
  stream: JsonStream | undefined;
  #stop = new AbortController();
  #isQuitting = false;
  #service: Promise<Service> | undefined;
  readonly frontEnds: FrontEnds;

  constructor(frontEnds: FrontEnds) {
    this.frontEnds = frontEnds;
  }

  /** Aborts at Ctrl-C. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Stops what is running. The second time, it ends the process. */
  interrupt(): void {
    if (this.signal.aborted) process.exit(130);
    this.#stop.abort();
  }

  /** Stops what is running, and the REPL with it. */
  quit(): void {
    this.#isQuitting = true;
    this.#stop.abort();
  }

  /** Replaces the aborted `signal` after a Ctrl-C, so that a chat can run its next command. */
  resume(): void {
    if (this.signal.aborted && !this.#isQuitting) this.#stop = new AbortController();
  }

  get options(): ServiceOptions {
    const { directory: cwd, ...rest } = this.flags;
    return {
      ...rest,
      cwd,
      serveTools: this.frontEnds.serveTools,
      onEvent: (event) => this.#printNotice(event),
      ask: async (question, signal) => {
        const [last = "", ...before] = question.split("\n").reverse();
        if (!this.canAsk) return undefined;
        return this.terminal.confirm(last, { signal, preface: yellow(block(before.reverse().join("\n"))) });
      },
    };
  }

  /** Finds the project without opening its database, for commands that must work even if that is damaged. */
  async project(): Promise<Project> {
    return (await import("../../../app/project/project.ts")).findProject(this.options, process.env);
  }

  /** Opens rho on first use. */
  service(more?: ServiceOptions): Promise<Service> {
    this.#service ??= import("../../../app/wiring/open.ts").then(({ openService }) =>
      openService({ ...this.options, ...more }),
    );
    return this.#service;
  }

  /** False with `--json` or `--output-format stream-json`. */
  get isForPeople(): boolean {
    return !this.flags.json && !this.stream;
  }

  /** False without a terminal, and with JSON output, which a question would corrupt. */
  get canAsk(): boolean {
    return this.terminal.interactive && this.isForPeople;
  }

  #printNotice(event: Event): void {
    if (event.type === "mcp.failed") this.notice(event.error.message);
    if (event.type === "project.warning" || event.type === "checkpoint.warning") this.notice(event.message);
    if (event.type === "upkeep.failed") this.notice(`Something failed while ${event.task}: ${event.message}`);
  }

  notice(text: string | undefined): void {
    if (text) this.terminal.warn(t`${yellow("Note:")} ${text}`);
  }

  /** Explains why no plugin is active. If `displaced` is set, `startService` has already warned of that. */
  noticeIfEmpty({ project, generations }: Pick<Service, "project" | "generations">): void {
    if (!project.displaced) this.notice(generations.emptyNotice());
  }

  /** Prints a command's result: as one JSON object, or as `view` shows it to a person. */
  show<T extends object>(result: T, view: (result: T) => Part): void {
    this.terminal.print(this.flags.json ? jsonText(result) : view(result));
  }

  /** Throws unless `yes` is true or a person agrees. If nobody can be asked, the error says to pass `flag`. */
  async requireYes(
    yes: boolean | undefined,
    question: string,
    preface: Text,
    { flag = "--yes", lookUp }: { flag?: string } & Pick<QuestionOptions, "lookUp"> = {},
  ): Promise<void> {
    if (yes || !this.canAsk) {
      if (!this.flags.json) this.terminal.print(preface);
      if (yes) return;
      throw new RhoError("needs_approval", {
        problem: `A person must agree to this, and ${this.terminal.interactive ? "--json never asks" : "there is no terminal to ask on"}.`,
        remedy: `${this.terminal.interactive ? "Leave it out" : "Run it on a terminal"}, or pass ${flag}.`,
      });
    }
    if (await this.terminal.confirm(question, { preface, lookUp, signal: this.signal })) return;
    throw cancelled("Nothing was changed.");
  }

  fail(thrown: unknown): void {
    const isSystemError = thrown instanceof Error && "syscall" in thrown;
    const error =
      errorCode(thrown) === "ABORT_ERR"
        ? { code: "cancelled", message: "It was cancelled." }
        : toFailure(thrown, isSystemError ? "io_error" : "internal");
    if (error.code === "io_error") error.message += ". Check that path, its permissions and the space on its disk.";
    this.status = error.code === "usage" ? 2 : 1;
    if (this.stream) this.stream.complete({ ok: false, error });
    else if (this.flags.json) this.terminal.print(jsonText({ ok: false, error }));
    else this.terminal.warn(failureView(error));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.terminal[Symbol.dispose]();
    const service = await this.#service?.catch(() => undefined);
    await service?.close();
  }
}
