// The terminal interface: starts and stops it, and sends each typed line to the chat or to a command.

import { setTimeout as sleep } from "node:timers/promises";
import type { CommandInput } from "../../app/chat/commands.ts";
import { Offers } from "../../app/chat/offers.ts";
import { ChatSession } from "../../app/chat/session.ts";
import type { EndedTurn } from "../../app/chat/turn.ts";
import { TypedLines } from "../../app/chat/typed-lines.ts";
import type { Status } from "../../app/service/generations.ts";
import type { Service } from "../../app/service/service.ts";
import { toError } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import type { Event } from "../../kernel/events.ts";
import type { Cli } from "../shared/command-line/cli.ts";
import { noModelView, QUIT } from "../shared/command-line/slash.ts";
import { createFolderReporter, printWarnings } from "../shared/command-line/watch.ts";
import { News } from "../shared/news.ts";
import { bold, cyan, dim, type Text, t, yellow } from "../shared/text.ts";
import { builtInCommands, completions, runInput, showPast, type TuiContext } from "./commands.ts";
import { Display } from "./display.ts";
import { Footer } from "./footer.ts";
import { formatDuration } from "./items.ts";
import { Log } from "./log.ts";
import { loadMarkdown } from "./markdown.ts";
import { Prompt } from "./prompt.ts";
import { ProposalCards } from "./proposals.ts";
import { DisplayTerminal } from "./terminal.ts";

const SPINNER = [..."⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"];
const SPIN_MS = 120;
/** The model lookup and the plugin watcher start after this delay, so that keys typed ahead are handled first. */
const WARM_UP_MS = 40;
const SHOWN_QUEUED = 3;
/** A person may type an API key after these commands by mistake, so the rest of the line is neither drawn nor saved. */
const SECRET_COMMANDS = /^(\/login\s+\S{1,20}(?=\s|$)|\/login|\/secret\s+set\s+[\w-]+).*/s;
/** These signals would otherwise end the process without restoring the terminal. main.ts handles the usual ones. */
const OTHER_SIGNALS = ["SIGQUIT", "SIGUSR2"];

class TerminalInterface {
  readonly #context: TuiContext;
  readonly #terminal: DisplayTerminal;
  readonly #editor: Prompt;
  readonly #history: TypedLines;
  readonly #leaving = Promise.withResolvers<void>();
  /** Resolves once a resumed session's history has been shown. Prompts wait for it. */
  #ready: Promise<void> = Promise.resolve();
  #markdown: Promise<void> | undefined;
  #command: { startedAt: number; done: Promise<void> } | undefined;
  /** The editor's text just after `#showEnding` returned to it the messages that the agent never read. */
  #handedBack: string | undefined;
  #spinner: NodeJS.Timeout | undefined;
  #isAboutToQuit = false;

  constructor(service: Service, cli: Cli) {
    const display = new Display(new Log(cli.flags.showThinking ?? false));
    const proposals = new ProposalCards(display, service.proposals);
    const chat = new ChatSession(service, {
      builtIn: () => builtInCommands(cli),
      screens: () => service.screens.list(),
      offers: new Offers(service, proposals, this.#fail),
      offersAtOnce: true,
      onChange: () => this.#updateSpinner(),
      onTurnEnd: (turn) => this.#showEnding(turn),
    });
    const footer = new Footer(chat, service.agent.budget, cli.flags);
    this.#context = { service, cli, chat, display, proposals, footer, screenDrafts: new Map() };
    this.#terminal = new DisplayTerminal(display, () => !!this.#command && chat.work?.kind !== "turn");
    this.#editor = new Prompt(display.tui, service.project.cwd, () => completions(this.#context));
    this.#editor.onSubmit = (line) => this.#submit(line);
    this.#history = new TypedLines(service);
  }

  /** Shows an error, without making rho's exit status a failure. */
  readonly #fail = (error: unknown): void => {
    const { cli } = this.#context;
    cli.fail(error);
    cli.status = 0;
  };

  async run(): Promise<void> {
    const { service, cli, chat, display, footer } = this.#context;
    const bare = cli.terminal;
    await using stack = new AsyncDisposableStack();
    stack.use(chat);
    cli.terminal = this.#terminal;
    cli.isRepl = true;
    stack.defer(() => {
      cli.terminal = bare;
    });
    const hint = dim("Type a prompt, or / for commands. /help has the keys.");
    display.print(t`${bold("rho")} in ${service.project.root}\n${hint}`);
    printWarnings(service, cli);
    const earlier = await Promise.try(() => this.#history.read()).catch(this.#fail);
    for (const line of earlier ?? []) this.#editor.addToHistory(line);
    footer.status = service.generations.status();

    for (const name of OTHER_SIGNALS) process.on(name, () => cli.quit());
    for (const name of ["end", "error"]) process.stdin.on(name, () => cli.quit());
    this.#watchSignal();
    display.start({
      editor: this.#editor,
      activity: () => this.#activity(),
      footer: (width) => footer.rows(width),
      shortcut: (key) => this.#shortcut(key),
    });
    stack.defer(() => display.stop());
    stack.use(service.events.on("*", (event) => this.#onEvent(event)));
    const report = createFolderReporter((text) => chat.work || this.#command || display.print(text, true));
    stack.use(service.events.on("folder.read", report));
    const print = (news: Text): void => display.print(news, true);
    const onStatus = (status: Status): void => {
      footer.status = status;
      display.redraw();
    };
    stack.use(new News(service.generations, { print, warn: print, onStatus }));
    const { resume, continue: latest } = cli.flags;
    if (resume !== undefined || latest) this.#ready = showPast(chat.readPast(), this.#context);
    const warm = sleep(WARM_UP_MS)
      .then(() => this.#warmUp())
      .catch(this.#fail);
    // If the session to resume can't be opened, `#ready` rejects and rho exits, so no prompt goes to the wrong session.
    await Promise.all([this.#ready, this.#leaving.promise]).finally(async () => {
      if (this.#command) cli.quit();
      display.close();
      await Promise.all([warm, chat[Symbol.asyncDispose](), this.#markdown, this.#command?.done]);
    });
    if (chat.sessionId) display.print(dim(`To carry on later: rho --resume ${chat.sessionId}`), true);
  }

  async #warmUp(): Promise<void> {
    await this.#findModel();
    await this.#context.service.proposals.watch();
    await this.#loadTodaysUsage();
  }

  async #findModel(): Promise<void> {
    const { chat, display } = this.#context;
    await chat.lookUpModel();
    if (chat.model?.problem) display.print(noModelView(chat.model.problem), true);
  }

  async #loadTodaysUsage(): Promise<void> {
    const { service, footer, display } = this.#context;
    footer.today = (await service.models.usage(1)).today;
    display.redraw();
  }

  /** When `cli.signal` aborts during a slash command, this only closes any open page. At other times it ends rho. */
  #watchSignal(): void {
    const { cli, display } = this.#context;
    const stopped = (): void => (this.#command ? display.close() : this.#leaving.resolve());
    if (cli.signal.aborted) stopped();
    else cli.signal.onabort = stopped;
  }

  #onEvent(event: Event): void {
    const { service, display } = this.#context;
    const view = event.type === "tool.end" ? service.screens.view(event.tool, event.output) : undefined;
    // Checkpoint events would show twice: `Cli` already prints their warnings, and /undo prints its own result.
    if (!event.type.startsWith("checkpoint.")) display.log.apply(view ? { ...event, view } : event);
    // Errors are ignored here, because /budget reports them.
    if (event.type === "budget.spent") this.#loadTodaysUsage().catch(() => undefined);
    if (event.type === "login.changed") this.#findModel();
    display.redraw();
  }

  #submit(line: string): void {
    const { service, chat, display } = this.#context;
    if (!line) return;
    const shown = service.secrets.redact(line.replace(SECRET_COMMANDS, "$1"));
    this.#editor.addToHistory(shown);
    Promise.try(() => this.#history.add(shown)).catch(this.#fail);
    try {
      const input = chat.commands.parse(line);
      if (input.kind === "command" && QUIT.includes(input.name)) {
        this.#leaving.resolve();
      } else if (this.#command) {
        this.#editor.setText(line);
        display.print(dim("A command is still running. Esc stops it."));
      } else if (input.kind === "prompt") {
        this.#markdown ??= loadMarkdown()
          .then(() => display.log.clearCache())
          .then(display.redraw, this.#fail);
        const send = async (): Promise<unknown> => chat.steer(input) || chat.prompt(input);
        this.#ready.then(send, () => undefined).catch(this.#fail);
      } else {
        display.print(t`${cyan("›")} ${bold(clip(shown, 1000))}`, true);
        this.#command = { startedAt: Date.now(), done: Promise.resolve().then(() => this.#runCommand(input)) };
      }
    } catch (error) {
      this.#fail(error);
    }
    this.#updateSpinner();
  }

  async #runCommand(input: CommandInput): Promise<void> {
    const { cli } = this.#context;
    await runInput(input, this.#context).catch(this.#fail);
    this.#terminal.flush();
    this.#command = undefined;
    cli.status = 0;
    cli.resume();
    this.#watchSignal();
    this.#updateSpinner();
  }

  #showEnding({ result, wasStopped, unread }: EndedTurn): void {
    if (wasStopped) this.#context.display.print(yellow("Stopped."), true);
    else if (!result.ok) this.#fail(toError(result.error));
    if (unread.length === 0) return;
    this.#editor.setText([...unread, this.#editor.getExpandedText()].join("\n").trim());
    this.#handedBack = this.#editor.getExpandedText();
  }

  /** The spinner is the interface's only repeating timer, and runs only during a turn or a command. */
  #updateSpinner(): void {
    const { chat, display } = this.#context;
    clearInterval(this.#spinner);
    if (chat.work || this.#command) this.#spinner = setInterval(display.redraw, SPIN_MS).unref();
    display.redraw();
  }

  #activity(): Text[] {
    const { chat, display } = this.#context;
    const work = this.#command ?? chat.work;
    if (!work) return this.#isAboutToQuit ? [dim("  Ctrl-C again quits.")] : [];
    const ms = Date.now() - work.startedAt;
    const isWaiting = display.log.running.some(({ tool }) => tool === "plugin_wait");
    const doing = chat.work?.isStopping ? "Stopping" : isWaiting ? "Waiting for your decision" : "Working";
    const keys = `${formatDuration(ms)} · Esc stops${this.#command ? "" : " · type to steer"}`;
    return [
      ...chat.queued.slice(-SHOWN_QUEUED).map((typed) => dim(`  queued: ${clip(typed, 300)}`)),
      t`${cyan(SPINNER[Math.floor(ms / SPIN_MS) % SPINNER.length])} ${doing} ${dim(keys)}`,
    ];
  }

  /** Ctrl-C stops a turn and returns unread messages to the editor. A second erases them, so they go to history. */
  #clearLine(): void {
    if (this.#editor.getExpandedText() === this.#handedBack) this.#editor.addToHistory(this.#handedBack);
    this.#editor.setText("");
  }

  #shortcut(key: string | undefined): boolean {
    const { cli, chat, display } = this.#context;
    const isEmpty = this.#editor.getText() === "";
    const wasAboutToQuit = this.#isAboutToQuit;
    this.#isAboutToQuit = false;
    if (key === "ctrl+o") display.log.isOpen = !display.log.isOpen;
    else if (key === "ctrl+l") display.tui.requestRender(true);
    else if (key === "ctrl+d" && isEmpty) this.#leaving.resolve();
    else if (key === "ctrl+c" && !isEmpty) this.#clearLine();
    else if (key !== "ctrl+c" && key !== "escape") return false;
    else if (this.#command) {
      if (key === "ctrl+c" || !cli.signal.aborted) cli.interrupt();
    } else if (chat.work) chat.stop();
    else if (key === "ctrl+c" && wasAboutToQuit) this.#leaving.resolve();
    else this.#isAboutToQuit = key === "ctrl+c";
    return true;
  }
}

export const runInterface = (service: Service, cli: Cli): Promise<void> => new TerminalInterface(service, cli).run();
