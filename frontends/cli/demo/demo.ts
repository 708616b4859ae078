import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Offers, offerProposal, type Reviewer } from "../../../app/chat/offers.ts";
import { ChatSession } from "../../../app/chat/session.ts";
import type { Service } from "../../../app/service/service.ts";
import { openService } from "../../../app/wiring/open.ts";
import { RhoError, toError } from "../../../base/errors.ts";
import type { Json } from "../../../base/json.ts";
import { type Cli, usage } from "../../shared/command-line/cli.ts";
import type { Terminal } from "../../shared/command-line/terminal.ts";
import { News } from "../../shared/news.ts";
import { bold, cyan, dim, indent, jsonText, lines, next, t, yellow } from "../../shared/text.ts";
import { failureView } from "../../shared/views/failure.ts";
import { reviewView } from "../../shared/views/review.ts";
import { historyTable } from "../../shared/views/status.ts";
import { showWork } from "../agent/transcript.ts";
import { DOCS, PLUGIN_FILE, PROMPT, script, VERSION_2 } from "./story.ts";

/** Plays the story on the real product. Only the model is scripted. */
class Demo {
  readonly #service: Service;
  readonly #terminal: Terminal;
  readonly #news: News;
  readonly #signal: AbortSignal;

  constructor(service: Service, news: News, { terminal, signal }: Cli) {
    this.#service = service;
    this.#terminal = terminal;
    this.#news = news;
    this.#signal = signal;
  }

  #say(text: string): void {
    if (this.#signal.aborted) throw new RhoError("cancelled", { problem: "The demo was stopped." });
    this.#terminal.print(t`\n${bold(text)}`);
  }

  async #pause(): Promise<void> {
    await this.#terminal.question(dim("Press Enter to go on. "), { signal: this.#signal, preface: t`` });
  }

  /** The demo never leaves a proposal for later. */
  readonly #reviewer: Reviewer = {
    ask: async (review, signal) => {
      const terminal = this.#terminal;
      terminal.print(t`\n${reviewView(review)}`);
      if (!terminal.interactive) terminal.print(dim("There is no terminal, so the demo approves in your place."));
      return { approve: !terminal.interactive || (await terminal.confirm("Approve?", { signal })) === true };
    },
  };

  async #call(input: Json): Promise<void> {
    this.#terminal.print(cyan(t`$ rho call word_count '${jsonText(input)}'`));
    await this.#news.quietly(async () => {
      const result = await this.#service.tools.call("word_count", input, { signal: this.#signal });
      this.#terminal.print(indent(result.ok ? jsonText(result.output) : failureView(result.error)));
    });
  }

  async #agentWritesATool(): Promise<boolean> {
    this.#say("1. The agent writes a tool, and uses it once you approve.");
    this.#terminal.print(cyan(`$ rho "${PROMPT}"`));
    const failed = new AbortController();
    await using events = this.#service.events.scope();
    showWork(events, { terminal: this.#terminal, news: this.#news });
    const offers = new Offers(this.#service, this.#reviewer, (error) => failed.abort(error));
    await using chat = new ChatSession(this.#service, { offers });
    const { result } = await chat.prompt(
      { typed: PROMPT, text: PROMPT },
      AbortSignal.any([this.#signal, failed.signal]),
    );
    failed.signal.throwIfAborted();
    if (!result.ok) throw toError(result.error);
    return this.#service.generations.status().generation > 0;
  }

  async #saveVersion2(): Promise<boolean> {
    this.#say("2. Someone saves a version 2, which skips comments. It loops for ever on one that is never closed.");
    this.#terminal.print(cyan("$ rho watch"));
    const { events, generations, project, proposals } = this.#service;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    await using scope = events.scope();
    scope.on("proposal.made", () => resolve());
    scope.on("upkeep.failed", ({ message }) => reject(toError({ code: "internal", message })));
    scope.on("folder.read", ({ problems }) => problems[0] && reject(toError(problems[0])));
    await proposals.watch();
    writeFileSync(join(project.folder, PLUGIN_FILE), VERSION_2);
    await promise;
    const before = generations.status().generation;
    await offerProposal(proposals, this.#reviewer, this.#signal);
    this.#news.report();
    return generations.status().generation > before;
  }

  async #crashAndRecover(): Promise<void> {
    const { generations } = this.#service;
    this.#say("3. It is stopped at its time limit three times, and version 1 answers again.");
    for (let call = 1; call <= 4; call++) await this.#call({ path: "docs/draft.md" });
    await this.#pause();
    this.#say("4. Safe mode takes all plugin code out, and rolling back still works.");
    this.#terminal.print(cyan("$ rho safe-mode on"));
    await generations.setSafeMode(true);
    this.#news.report();
    await this.#call({});
    this.#terminal.print(cyan("$ rho rollback --yes"));
    await generations.rollback({});
    this.#news.report();
    this.#terminal.print([cyan("$ rho generations"), indent(historyTable(generations.list()))]);
  }

  async play(): Promise<void> {
    if (!(await this.#agentWritesATool())) return this.#say("You said no, so nothing ran.");
    await this.#pause();
    if (!(await this.#saveVersion2())) return this.#say("You said no, so version 1 stays active.");
    await this.#crashAndRecover();
  }
}

export async function runDemo(cli: Cli): Promise<void> {
  if (cli.flags.json) throw usage("`rho demo` has no JSON form.", "Leave --json out.");
  const { terminal } = cli;
  const scratch = mkdtempSync(join(tmpdir(), "rho-demo-"));
  try {
    const cwd = join(scratch, "project");
    for (const folder of ["docs", ".rho/plugins"]) mkdirSync(join(cwd, folder), { recursive: true });
    for (const [file, text] of Object.entries(DOCS)) writeFileSync(join(cwd, file), text);
    terminal.print(
      t`${yellow("The model in this demo is scripted.")} All else is the real rho, in a scratch folder, with no key and no network.`,
    );
    await using service = await openService({ cwd, home: join(scratch, "home"), script });
    await using news = new News(service.generations, terminal);
    await new Demo(service, news, cli).play();
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  terminal.print(
    lines(
      "",
      bold("The demo is over, and its folder is gone."),
      next("rho new hello", 'writes a plugin in your own project, and `rho "PROMPT"` has the agent do it.'),
    ),
  );
}
