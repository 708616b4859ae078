// The terminal interface: what a line does, what is running, and how it all starts and ends.
import { setTimeout as sleep } from "node:timers/promises";
import type { App } from "../../app/app.ts";
import { TypedLines } from "../../app/chat/typed-lines.ts";
import { viewOf } from "../../app/service/screens.ts";
import { type Result, toError } from "../../base/errors.ts";
import type { Event } from "../../kernel/events.ts";
import type { Cli } from "../shared/command-line/cli.ts";
import { nameIn, QUIT, withoutModel } from "../shared/command-line/slash.ts";
import { folderReporter, warnings } from "../shared/command-line/watch.ts";
import { News } from "../shared/news.ts";
import { type Message, Outbox } from "../shared/outbox.ts";
import { bold, clip, cyan, dim, type Text, t, yellow } from "../shared/text.ts";
import { completions, type Parts, promptFor, run, showPast } from "./commands.ts";
import { Display } from "./display.ts";
import { Footer } from "./footer.ts";
import { seconds } from "./items.ts";
import { Log } from "./log.ts";
import { loadMarkdown } from "./markdown.ts";
import { Prompt } from "./prompt.ts";
import { Proposals } from "./proposals.ts";
import { DisplayTerminal } from "./terminal.ts";

const SPINNER = [..."⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"];
const SPIN_MS = 120;
/** What the first frame doesn't need is loaded after this, so that keys that are waiting are read first. */
const WARM_UP_MS = 40;
const SHOWN_QUEUED = 3;
/** A key may follow these by mistake, so what follows them is neither drawn nor kept. */
const SECRETIVE = /^(\/login\s+\S{1,20}(?=\s|$)|\/login|\/secret\s+set\s+[\w-]+).*/s;
/** Signals that would otherwise end the process with the terminal as it is. main.ts has the usual ones. */
const OTHER_SIGNALS = ["SIGQUIT", "SIGUSR2"];

interface Work {
  startedAt: number;
  done: Promise<void>;
}

class Interface {
  readonly #parts: Parts;
  readonly #terminal: DisplayTerminal;
  readonly #editor: Prompt;
  readonly #typed: TypedLines;
  readonly #leaving = Promise.withResolvers<void>();
  /** Resolves once a prompt can run. */
  #ready: Promise<void> = Promise.resolve();
  #turn: (Work & { stop: AbortController; outbox: Outbox }) | undefined;
  #command: Work | undefined;
  /** What the editor held when unread messages last went back to it. */
  #handedBack: string | undefined;
  #spinner: NodeJS.Timeout | undefined;
  #isAboutToQuit = false;
  #sessionId: string | undefined;

  constructor(app: App, cli: Cli) {
    const display = new Display(new Log(cli.flags.showThinking ?? false));
    const proposals = new Proposals(app, display, this.#fail);
    const footer = new Footer(app, cli.flags);
    const isTurnRunning = (): boolean => this.#turn !== undefined;
    this.#parts = { app, cli, display, proposals, footer, isTurnRunning, typedInScreens: new Map() };
    this.#terminal = new DisplayTerminal(display, () => !!this.#command && !this.#turn);
    this.#editor = new Prompt(display.tui, app.project.cwd, () => completions(this.#parts));
    this.#editor.onSubmit = (line) => this.#submit(line);
    this.#typed = new TypedLines(app);
  }

  /** It is shown, and is no reason for a failing exit status. */
  readonly #fail = (error: unknown): void => {
    const { cli } = this.#parts;
    cli.fail(error);
    cli.status = 0;
  };

  async run(): Promise<void> {
    const { app, cli, display, footer, proposals } = this.#parts;
    const bare = cli.terminal;
    await using stack = new AsyncDisposableStack();
    cli.terminal = this.#terminal;
    cli.isRepl = true;
    stack.defer(() => {
      cli.terminal = bare;
    });
    display.print(
      t`${bold("rho")} in ${app.project.root}\n${dim("Type a prompt, or / for commands. /help has the keys.")}`,
    );
    for (const warning of app.projectSettings.warnings) cli.notice(warning);
    await warnings(app, cli);
    const earlier = await Promise.try(() => this.#typed.read()).catch(this.#fail);
    for (const line of earlier ?? []) this.#editor.addToHistory(line);
    footer.status = await app.rho.status();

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
    stack.use(app.ctx.on("*", (event) => this.#hear(event)));
    const report = folderReporter((text) => this.#turn || this.#command || display.print(text, true));
    stack.use(app.ctx.on("folder.read", report));
    const told = {
      print: (news: Text) => display.print(news, true),
      warn: (fault: Text) => display.print(fault, true),
    };
    stack.use(
      new News(app, told, (status) => {
        footer.status = status;
        proposals.follow(status);
        display.redraw();
      }),
    );
    const { resume, continue: latest } = cli.flags;
    if (resume !== undefined || latest) this.#ready = showPast(this.#parts);
    const warm = sleep(WARM_UP_MS)
      .then(() => this.#warmUp())
      .catch(this.#fail);
    // A session that can't be opened ends rho, or the next prompt would quietly go to another.
    await Promise.all([this.#ready, this.#leaving.promise]).finally(async () => {
      this.#turn?.stop.abort();
      if (this.#command) cli.quit();
      display.close();
      await Promise.all([warm, this.#turn?.done, this.#command?.done]);
    });
    if (this.#sessionId) display.print(dim(`To carry on later: rho --resume ${this.#sessionId}`), true);
  }

  async #warmUp(): Promise<void> {
    await this.#findModel();
    await this.#parts.app.watch();
    await this.#countToday();
  }

  async #findModel(): Promise<void> {
    const { app, footer, display } = this.#parts;
    try {
      footer.model = await app.modelLabel();
    } catch (error) {
      footer.model = null;
      display.print(withoutModel(error), true);
    }
    display.redraw();
  }

  async #countToday(): Promise<void> {
    const { app, footer, display } = this.#parts;
    footer.today = (await app.models.usage(1)).today;
    display.redraw();
  }

  /** A signal stops the command that is running, if one is, and otherwise ends rho. */
  #watchSignal(): void {
    const { cli, display } = this.#parts;
    const stopped = (): void => (this.#command ? display.close() : this.#leaving.resolve());
    if (cli.signal.aborted) stopped();
    else cli.signal.onabort = stopped;
  }

  #hear(heard: Event): void {
    const { app, display, footer } = this.#parts;
    const event = app.redact(heard);
    const view = event.type === "tool.end" ? viewOf(app, event.tool, event.output) : undefined;
    // The session prints a checkpoint's warning for every command, and /undo prints its own result.
    if (!event.type.startsWith("checkpoint.")) display.log.apply(view ? { ...event, view } : event);
    footer.hear(event);
    if (event.type === "agent.session") this.#sessionId = event.id;
    if (event.type === "budget.spent") this.#countToday().catch(() => undefined); // /budget says why it can't be read.
    if (event.type === "login.changed") this.#findModel();
    display.redraw();
  }

  #submit(line: string): void {
    const { app, display } = this.#parts;
    const name = nameIn(line);
    if (!line) return;
    const shown = app.redact(line.replace(SECRETIVE, "$1"));
    this.#editor.addToHistory(shown);
    Promise.try(() => this.#typed.add(shown)).catch(this.#fail);
    const prompt =
      name === undefined ? line : name === "then" ? line.slice(5).trim() : promptFor(name, line, this.#parts);
    if (QUIT.includes(name ?? "")) {
      this.#leaving.resolve();
    } else if (this.#command) {
      this.#editor.setText(line);
      display.print(dim("A command is still running. Esc stops it."));
    } else if (prompt) {
      this.#say({ typed: name === "then" ? prompt : line, text: prompt }, name === "then");
    } else if (name === "then") {
      display.print(dim("/then takes the prompt to queue, as in: /then run the tests"));
    } else if (name) {
      display.print(t`${cyan("›")} ${bold(clip(shown, 1000))}`, true);
      this.#command = { startedAt: Date.now(), done: Promise.resolve().then(() => this.#runCommand(name, line)) };
    }
    this.#spin();
  }

  async #runCommand(name: string, line: string): Promise<void> {
    const { cli } = this.#parts;
    await run(name, line, this.#parts).catch(this.#fail);
    this.#terminal.flush();
    this.#command = undefined;
    cli.status = 0;
    cli.resume();
    this.#watchSignal();
    this.#spin();
  }

  #say(message: Message, isForLater: boolean): void {
    if (this.#turn) this.#turn.outbox.send(message, isForLater);
    else this.#startTurn(message.text);
  }

  #startTurn(text: string): void {
    const { app, display } = this.#parts;
    const [stop, outbox] = [new AbortController(), new Outbox(app, display.redraw)];
    this.#turn = { stop, outbox, startedAt: Date.now(), done: this.#runTurn(text, stop.signal, outbox) };
  }

  async #runTurn(text: string, signal: AbortSignal, outbox: Outbox): Promise<void> {
    const { app, display } = this.#parts;
    using _outbox = outbox;
    const drawn = loadMarkdown().then(() => display.log.forget());
    await this.#ready.catch(() => undefined);
    const result: Result = await app.prompt(text, signal);
    await drawn.catch(this.#fail);
    const { unread } = outbox;
    this.#turn = undefined;
    if (signal.aborted) display.print(yellow("Stopped."), true);
    else if (!result.ok) this.#fail(toError(result.error));
    // What came too late to be read is the next prompt. After a stop or a failure, it goes back to the editor.
    if (unread.length > 0 && result.ok && !signal.aborted) this.#startTurn(unread.map((one) => one.text).join("\n\n"));
    else if (unread.length > 0) {
      const lines = [...unread.map(({ typed }) => app.redact(typed)), this.#editor.getExpandedText()];
      this.#editor.setText(lines.join("\n").trim());
      this.#handedBack = this.#editor.getExpandedText();
    }
    this.#spin();
  }

  /** The only timer, and it runs only while something else does. */
  #spin(): void {
    const { redraw } = this.#parts.display;
    clearInterval(this.#spinner);
    if (this.#turn || this.#command) this.#spinner = setInterval(redraw, SPIN_MS).unref();
    redraw();
  }

  #activity(): Text[] {
    const work = this.#command ?? this.#turn;
    if (!work) return this.#isAboutToQuit ? [dim("  Ctrl-C again quits.")] : [];
    const ms = Date.now() - work.startedAt;
    const isWaiting = this.#parts.display.log.running.some(({ tool }) => tool === "plugin_wait");
    const doing = this.#turn?.stop.signal.aborted ? "Stopping" : isWaiting ? "Waiting for your decision" : "Working";
    const keys = `${seconds(ms)} · Esc stops${this.#command ? "" : " · type to steer"}`;
    const queued = this.#turn?.outbox.unread.slice(-SHOWN_QUEUED) ?? [];
    return [
      ...queued.map(({ typed }) => dim(`  queued: ${clip(this.#parts.app.redact(typed), 300)}`)),
      t`${cyan(SPINNER[Math.floor(ms / SPIN_MS) % SPINNER.length])} ${doing} ${dim(keys)}`,
    ];
  }

  /** A second Ctrl-C may clear what the first has just handed back, so ↑ brings it back again. */
  #clearLine(): void {
    if (this.#editor.getExpandedText() === this.#handedBack) this.#editor.addToHistory(this.#handedBack);
    this.#editor.setText("");
  }

  #shortcut(key: string | undefined): boolean {
    const { cli, display } = this.#parts;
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
    } else if (this.#turn) this.#turn.stop.abort();
    else if (key === "ctrl+c" && wasAboutToQuit) this.#leaving.resolve();
    else this.#isAboutToQuit = key === "ctrl+c";
    return true;
  }
}

export const runInterface = (app: App, cli: Cli): Promise<void> => new Interface(app, cli).run();
