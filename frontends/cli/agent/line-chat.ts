import type { Message } from "../../../app/chat/commands.ts";
import { ChatSession } from "../../../app/chat/session.ts";
import type { EndedTurn } from "../../../app/chat/turn.ts";
import type { Service } from "../../../app/service/service.ts";
import { errorMessage, toError } from "../../../base/errors.ts";
import type { Cli } from "../../shared/command-line/cli.ts";
import { offerOnTerminal } from "../../shared/command-line/reviewer.ts";
import { listCommands } from "../../shared/command-line/slash.ts";
import { Spending } from "../../shared/command-line/spending.ts";
import { News } from "../../shared/news.ts";
import { block, dim, indent, lines } from "../../shared/text.ts";
import { showWork } from "./transcript.ts";

/** Prints a chat line by line. A line that is typed during a turn, while nothing is asked, steers it. */
export class LineChat implements AsyncDisposable {
  readonly chat: ChatSession;
  readonly news: News;
  readonly #service: Service;
  readonly #cli: Cli;
  readonly #spending = new Spending();

  constructor(service: Service, cli: Cli) {
    this.#service = service;
    this.#cli = cli;
    this.#spending.follow(service.events);
    this.news = new News(service.generations, cli.terminal);
    this.chat = new ChatSession(service, {
      builtIn: () => listCommands(cli),
      offers: offerOnTerminal(service, cli.terminal),
      onTurnEnd: (turn) => this.#printEnding(turn),
    });
  }

  /** Throws what the turn failed with. */
  async prompt(message: Message): Promise<void> {
    const { terminal, signal, flags } = this.#cli;
    await using events = this.#service.events.scope();
    showWork(events, { terminal, news: this.news, showThinking: flags.showThinking });
    const reader = terminal.interactive ? terminal.listen() : undefined;
    const onLine = (line: string): unknown => line.trim() && terminal.print(dim(this.#steer(line.trim())));
    reader?.on("line", onLine);
    const { result } = await this.chat.prompt(message, signal).finally(() => reader?.off("line", onLine));
    if (!result.ok) throw toError(result.error);
    this.news.report();
  }

  /** Says what became of the line. */
  #steer(line: string): string {
    try {
      const message = this.chat.commands.parsePrompt(line);
      if (!this.chat.steer(message)) return "The agent had finished, and didn't read that.";
      return message.isFollowUp ? "It reads that when it is done." : "It reads that at its next step.";
    } catch (error) {
      return errorMessage(error);
    }
  }

  #printEnding({ result, unread }: EndedTurn): void {
    const { terminal } = this.#cli;
    const { sessionId } = this.chat;
    if (unread.length > 0) terminal.warn(dim(lines("The agent didn't get to read:", indent(block(unread.join("\n"))))));
    if (sessionId) terminal.warn(dim(`${this.#spending} in this run. To carry on later: rho --resume ${sessionId}`));
    else if (result.ok) terminal.warn(dim(`${this.#spending} in this run.`)); // Another agent keeps its own sessions.
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.chat[Symbol.asyncDispose]();
    await this.news[Symbol.asyncDispose]();
  }
}
