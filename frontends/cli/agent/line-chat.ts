// A chat that is printed line by line, as `rho "PROMPT"` and the line REPL show it.
import type { Message } from "../../../app/chat/commands.ts";
import { ChatSession } from "../../../app/chat/session.ts";
import type { EndedTurn } from "../../../app/chat/turn.ts";
import type { Service } from "../../../app/service/service.ts";
import { errorMessage, toError } from "../../../base/errors.ts";
import type { Cli } from "../../shared/command-line/cli.ts";
import { listCommands } from "../../shared/command-line/slash.ts";
import { Spending } from "../../shared/command-line/spending.ts";
import { offerOnTerminal } from "../../shared/command-line/watch.ts";
import type { News } from "../../shared/news.ts";
import { block, dim, indent, lines } from "../../shared/text.ts";
import { printActivity } from "./transcript.ts";

export function createLineChat(service: Service, cli: Cli): ChatSession {
  const { terminal } = cli;
  const spending = new Spending();
  spending.follow(service.events);
  const onTurnEnd = ({ result, unread }: EndedTurn): void => {
    const { sessionId } = chat;
    if (unread.length > 0) terminal.warn(dim(lines("The agent didn't get to read:", indent(block(unread.join("\n"))))));
    if (sessionId) terminal.warn(dim(`${spending} in this run. To carry on later: rho --resume ${sessionId}`));
    // An agent that `--runtime` drives has no rho session to resume.
    else if (result.ok) terminal.warn(dim(`${spending} in this run.`));
  };
  const offers = offerOnTerminal(service, terminal);
  const chat = new ChatSession(service, { builtIn: () => listCommands(cli), offers, onTurnEnd });
  return chat;
}

/** Queues a line for the running turn. Returns what to tell the person who typed it. */
function steer(chat: ChatSession, line: string): string {
  try {
    const message = chat.commands.parsePrompt(line);
    if (!chat.steer(message)) return "The agent had finished, and didn't read that.";
    return message.isFollowUp ? "It reads that when it is done." : "It reads that at its next step.";
  } catch (error) {
    return errorMessage(error);
  }
}

/** Runs and prints a turn, and throws if it fails. Lines typed meanwhile go to the agent, unless a question is open. */
export async function runTurn(
  service: Service,
  cli: Cli,
  chat: ChatSession,
  news: News,
  message: Message,
): Promise<void> {
  const { terminal, signal } = cli;
  await using events = service.events.scope();
  printActivity(events, cli, news);
  const reader = terminal.interactive ? terminal.listen() : undefined;
  const onLine = (line: string): unknown => line.trim() && terminal.print(dim(steer(chat, line.trim())));
  reader?.on("line", onLine);
  const { result } = await chat.prompt(message, signal).finally(() => reader?.off("line", onLine));
  if (!result.ok) throw toError(result.error);
  news.report();
}
