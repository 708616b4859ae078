// The agent without the terminal interface: one turn for `rho "PROMPT"`, or the line REPL.

import { type Message, SlashCommands, splitCommand } from "../../../app/chat/commands.ts";
import { ChatSession } from "../../../app/chat/session.ts";
import type { Service } from "../../../app/service/service.ts";
import { toError } from "../../../base/errors.ts";
import { type Cli, usage } from "../../shared/command-line/cli.ts";
import { mayRun, noModelView, QUIT, runCommand } from "../../shared/command-line/slash.ts";
import { createFolderReporter } from "../../shared/command-line/watch.ts";
import { News } from "../../shared/news.ts";
import { bold, cyan, dim, indent, lines, t, table } from "../../shared/text.ts";
import { readReplInput } from "./input.ts";
import { createLineChat, runTurn } from "./line-chat.ts";

/** With --json or stream-json, a program reads stdout, so rho asks no questions. */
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
  await using news = new News(service.generations, cli.terminal);
  await using chat = createLineChat(service, cli);
  await runTurn(service, cli, chat, news, message);
}

/** Runs each line as a prompt or a `/command`. Ctrl-C stops the running work, or quits if there is none. */
export async function runRepl(service: Service, cli: Cli): Promise<void> {
  const { terminal } = cli;
  cli.isRepl = true;
  let isAtPrompt = true;
  await using news = new News(service.generations, terminal);
  await using chat = createLineChat(service, cli);
  await using events = service.events.scope();
  // Commands and turns print their own results, so these two listeners print only while rho waits for a line.
  const reportFolder = createFolderReporter((text) => isAtPrompt && terminal.print(text));
  events.on("folder.read", reportFolder);
  events.on("proposal.made", ({ plugins }) => {
    if (isAtPrompt)
      terminal.print(t`● Proposed: ${plugins.join(", ")}. ${cyan("/approve")} shows what it does, and asks.`);
  });
  await chat.lookUpModel();
  const { label, problem } = chat.model ?? {};
  const hint = problem ? noModelView(problem) : dim(`Model: ${label}. Type a prompt, /help for commands, or /quit.`);
  const greeting = lines(t`${bold("rho")} in ${service.project.root}`, hint);
  terminal.print(greeting, terminal.interactive ? process.stdout : process.stderr);
  await service.proposals.watch();

  const standsAlone = (line: string): boolean => {
    const name = splitCommand(line)?.name;
    const kind = name && chat.commands.find(name);
    return kind === "prompt" || (kind === "command" && mayRun(cli, name ?? ""));
  };
  const run = async (line: string): Promise<void> => {
    const name = splitCommand(line)?.name;
    // For an unknown `/name` in piped input, `runCommand` throws an error that points to `--prompt-file -`.
    if (name && !terminal.interactive && !chat.commands.find(name)) return runCommand(cli, name);
    const input = chat.commands.parse(line);
    if (input.kind === "prompt") return runTurn(service, cli, chat, news, input);
    await news.quietly(() => runCommand(cli, input.name, input.rest));
    const prompts = line === "/help" ? chat.commands.list().prompts : [];
    const rows = prompts.map(({ name, description }) => [name, description]);
    if (rows.length > 0) terminal.print(["", "This project's prompts:", indent(table(rows))]);
  };
  for await (const line of readReplInput(cli, standsAlone)) {
    if (QUIT.includes(splitCommand(line)?.name ?? "")) break;
    isAtPrompt = false;
    await run(line).catch((error) => cli.fail(error));
    isAtPrompt = true;
    if (!terminal.interactive) continue; // Only a terminal session clears the exit status and survives Ctrl-C.
    cli.status = 0;
    cli.resume();
  }
}
