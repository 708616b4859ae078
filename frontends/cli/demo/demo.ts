// `rho demo`: plays a scripted story in a scratch project.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Offers, offerProposal, type Reviewer } from "../../../app/chat/offers.ts";
import { ChatSession } from "../../../app/chat/session.ts";
import type { Service } from "../../../app/service/service.ts";
import { openService } from "../../../app/wiring/open.ts";
import { cancelled } from "../../../base/abort.ts";
import { toError } from "../../../base/errors.ts";
import type { Json } from "../../../base/json.ts";
import { type Cli, usage } from "../../shared/command-line/cli.ts";
import { createLookUp } from "../../shared/command-line/reviewing.ts";
import type { Terminal } from "../../shared/command-line/terminal.ts";
import { News } from "../../shared/news.ts";
import { bold, cyan, dim, indent, jsonText, lines, next, t, yellow } from "../../shared/text.ts";
import { failureView } from "../../shared/views/failure.ts";
import { summaryView } from "../../shared/views/summary.ts";
import { printActivity } from "../agent/transcript.ts";
import { historyTable } from "../views/status.ts";
import { DOCS, PLUGIN_FILE, PROMPT, script, VERSION_2 } from "./story.ts";

/** Asks only yes or no, without the usual "decide later", because the story can't go on without a decision. */
const createReviewer = (terminal: Terminal): Reviewer => ({
  async ask(review, signal) {
    terminal.print(t`\n${summaryView(review, { width: terminal.width })}`);
    if (!terminal.interactive) terminal.print(dim("There is no terminal, so the demo approves in your place."));
    const lookUp = createLookUp(review, terminal);
    return { approve: !terminal.interactive || (await terminal.confirm("Approve?", { signal, lookUp })) === true };
  },
});

async function runPrompt(service: Service, news: News, cli: Cli): Promise<void> {
  const failed = new AbortController();
  await using events = service.events.scope();
  printActivity(events, cli, news);
  const offers = new Offers(service, createReviewer(cli.terminal), (error) => failed.abort(error));
  await using chat = new ChatSession(service, { offers });
  const { result } = await chat.prompt({ typed: PROMPT, text: PROMPT }, AbortSignal.any([cli.signal, failed.signal]));
  failed.signal.throwIfAborted();
  if (!result.ok) throw toError(result.error);
}

/** Saves the faulty second version of the plugin, and resolves once the watcher has proposed it. */
async function saveVersion2({ events, project, proposals }: Service): Promise<void> {
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  await using scope = events.scope();
  scope.on("proposal.made", () => resolve());
  scope.on("upkeep.failed", ({ message }) => reject(toError({ code: "internal", message })));
  scope.on("folder.read", ({ problems }) => problems[0] && reject(toError(problems[0])));
  await proposals.watch();
  writeFileSync(join(project.folder, PLUGIN_FILE), VERSION_2);
  await promise;
}

/** Plays the story on the real product. Only the model is scripted. */
async function play(service: Service, cli: Cli): Promise<void> {
  const { generations, proposals, tools } = service;
  const { terminal, signal } = cli;
  await using news = new News(generations, terminal);
  const say = (text: string): void => {
    if (signal.aborted) throw cancelled("The demo was stopped.");
    terminal.print(t`\n${bold(text)}`);
  };
  const pause = (): Promise<unknown> => terminal.question(dim("Press Enter to go on. "), { signal, preface: t`` });
  const call = (input: Json): Promise<void> =>
    news.quietly(async () => {
      terminal.print(cyan(t`$ rho call word_count '${jsonText(input)}'`));
      const result = await tools.call("word_count", input, { signal });
      terminal.print(indent(result.ok ? jsonText(result.output) : failureView(result.error)));
    });

  say("1. The agent writes a tool, and uses it once you approve.");
  terminal.print(cyan(`$ rho "${PROMPT}"`));
  await runPrompt(service, news, cli);
  if (generations.status().generation < 1) return say("You said no, so nothing ran.");
  await pause();

  say("2. Someone saves a version 2, which skips comments. It loops for ever on one that is never closed.");
  terminal.print(cyan("$ rho watch"));
  await saveVersion2(service);
  await offerProposal(proposals, createReviewer(terminal), signal);
  news.report();
  if (generations.status().generation < 2) return say("You said no, so version 1 stays active.");

  say("3. It is stopped at its time limit three times, and version 1 takes over again.");
  for (let calls = 0; calls < 4; calls++) await call({ path: "docs/draft.md" });
  await pause();

  say("4. Safe mode takes all plugin code out, and rolling back still works.");
  terminal.print(cyan("$ rho safe-mode on"));
  await generations.setSafeMode(true);
  news.report();
  await call({});
  terminal.print(cyan("$ rho rollback --yes"));
  await generations.rollback({});
  news.report();
  terminal.print([cyan("$ rho generations"), indent(historyTable(generations.list()))]);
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
    await play(service, cli);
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
