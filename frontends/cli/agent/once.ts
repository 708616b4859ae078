// `rho "PROMPT"`: one turn, for a person or for a program.
import { type Message, SlashCommands, splitCommand } from "../../../app/chat/commands.ts";
import { ChatSession } from "../../../app/chat/session.ts";
import type { Service } from "../../../app/service/service.ts";
import { toError } from "../../../base/errors.ts";
import { type Cli, usage } from "../../shared/command-line/cli.ts";
import { dim } from "../../shared/text.ts";
import { LineChat } from "./line-chat.ts";

/** With --json or stream-json, stdout is a program's, and nobody is asked. */
async function runForProgram(service: Service, cli: Cli, message: Message): Promise<void> {
  const { stream, flags } = cli;
  stream?.follow(service.events, flags.showThinking);
  service.events.on("tool.start", ({ tool }) => {
    if (tool === "plugin_wait") cli.notice("The agent waits for `rho approve` or `rho reject`.");
  });
  service.events.on("attachment.problem", ({ message }) => cli.notice(message));
  await using chat = new ChatSession(service);
  const { result } = await chat.prompt(message, cli.signal);
  if (!result.ok) throw toError(result.error);
  if (stream) stream.complete(result);
  else cli.show(result, () => "");
}

export async function runOnce(service: Service, cli: Cli, prompt: string): Promise<void> {
  const message = new SlashCommands(service.agent, {}).expand(prompt);
  if (splitCommand(message.text)?.rest === "")
    throw usage(`This project has no prompt named ${message.text}.`, "/help in `rho` lists those that it has.");
  const label = await service.agent.modelLabel();
  await service.proposals.watch();
  if (!cli.isForPeople) return runForProgram(service, cli, message);
  cli.terminal.warn(dim(`Model: ${label}`));
  await using lineChat = new LineChat(service, cli);
  await lineChat.prompt(message);
}
