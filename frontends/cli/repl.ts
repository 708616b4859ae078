import { createInterface } from "node:readline";
import type { App } from "../../app/app.ts";
import { errorOf, messageOf } from "../../kernel/errors.ts";
import { News } from "./news.ts";
import { Offers } from "./offer.ts";
import { createProgram, runProgram } from "./program.ts";
import { type Session, usage } from "./session.ts";
import { bold, cyan, dim, lines, type Text, t, yellow } from "./text.ts";
import { showPrompt } from "./transcript.ts";
import { folderReporter } from "./watch.ts";

/** Commands that the REPL does by itself, or that need the project to themselves. */
const NOT_IN_REPL = new Set(["watch", "adopt"]);

/** Words and quoted words. JSON needs no quotes: it runs from its `{` to the end of the line. */
function wordsOf(line: string): string[] {
  return [...line.matchAll(/"([^"]*)"|'([^']*)'|(\{.*)|(\S+)/gs)].map((match) => match.slice(1).join(""));
}

async function* linesFrom(session: Session): AsyncGenerator<string> {
  const { terminal } = session;
  if (!terminal.interactive) return yield* createInterface({ input: process.stdin, signal: session.signal });
  for (;;) {
    const pasted = await terminal.questionWithPaste(t`${cyan("rho>")} `, { signal: session.signal, preface: t`` });
    if (!pasted) return;
    const { signal } = session;
    const areCommands = pasted.every((line) => /^\s*(\/|$)/.test(line));
    for (const line of areCommands ? pasted : [pasted.join("\n")]) if (!signal.aborted) yield line;
  }
}

async function greeting(app: App): Promise<Text> {
  const start = t`${bold("rho")} in ${app.project.root}`;
  try {
    return lines(start, dim(`Model: ${await app.modelLabel()}. Type a prompt, /help for commands, or /quit.`));
  } catch (error) {
    return lines(
      start,
      yellow(messageOf(error)),
      t`Without a model, ${cyan("/demo")} shows rho at work, and you can write plugins yourself:`,
      t`${cyan("/new hello")}, ${cyan("/propose")}, ${cyan("/approve")} and ${cyan("/call hello")}. /help lists the rest.`,
    );
  }
}

async function runCommand(session: Session, line: string): Promise<void> {
  const args = wordsOf(line.slice(1));
  if (NOT_IN_REPL.has(args[0] ?? ""))
    throw usage(`/${args[0]} doesn't run in here.`, `Quit, and run \`rho ${args[0]}\`.`);
  const program = createProgram(session).usage(
    "is the agent. Start a line with / to run one of these commands, or /quit.",
  );
  await runProgram(program, args, session);
}

/** Each line is a prompt, or after a slash any of rho's commands. Ctrl-C stops what is running, and at the prompt quits. */
export async function runRepl(app: App, session: Session): Promise<void> {
  const { terminal } = session;
  session.isRepl = true;
  let isBusy = false;
  await using news = new News(app, terminal);
  await using ctx = app.ctx.scope("repl");
  const offers = new Offers(app, terminal);
  // What runs shows its own results. These are for saves that the person makes meanwhile.
  ctx.on(
    "folder.read",
    folderReporter((text) => isBusy || terminal.print(text)),
  );
  ctx.on("proposal.made", ({ plugins }) => {
    if (!isBusy)
      terminal.print(t`● Proposed: ${plugins.join(", ")}. ${cyan("/approve")} shows what it does, and asks.`);
  });
  terminal.print(await greeting(app));
  await app.watch();

  for await (const typed of linesFrom(session)) {
    const line = typed.trim();
    if (line === "/quit" || line === "/exit") break;
    if (!line) continue;
    isBusy = true;
    try {
      if (line.startsWith("/")) await news.quietly(() => runCommand(session, line));
      else {
        const result = await showPrompt(app, line, session.signal, { terminal, news, offers });
        if (!result.ok) throw errorOf(result.error);
        await offers.current(session.signal);
        await news.tell();
      }
    } catch (error) {
      session.fail(error);
    }
    isBusy = false;
    if (!terminal.interactive) continue; // A script's failure is its exit status, and a signal ends it.
    session.status = 0;
    session.resume();
  }
}
