import { splitCommand } from "../../../app/chat/commands.ts";
import type { Service } from "../../../app/service/service.ts";
import type { Cli } from "../../shared/command-line/cli.ts";
import { mayRun, noModelView, QUIT, runCommand } from "../../shared/command-line/slash.ts";
import { folderReporter } from "../../shared/command-line/watch.ts";
import { bold, cyan, dim, indent, lines, t, table } from "../../shared/text.ts";
import { replInput } from "./input.ts";
import { LineChat } from "./line-chat.ts";

/** Each line is a prompt, or after a slash any of rho's commands. Ctrl-C stops what is running, and at the prompt quits. */
export async function runRepl(service: Service, cli: Cli): Promise<void> {
  const { terminal } = cli;
  cli.isRepl = true;
  let isAtPrompt = true;
  await using lineChat = new LineChat(service, cli);
  const { chat, news } = lineChat;
  await using events = service.events.scope();
  // What runs shows its own results. These are for saves that the person makes meanwhile.
  const reportFolder = folderReporter((text) => isAtPrompt && terminal.print(text));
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
    // From a pipe, an unknown name gets the refusal that says how to pass such text as a prompt.
    if (name && !terminal.interactive && !chat.commands.find(name)) return runCommand(cli, name);
    const input = chat.commands.parse(line);
    if (input.kind === "prompt") return lineChat.prompt(input);
    await news.quietly(() => runCommand(cli, input.name, input.rest));
    const prompts = line === "/help" ? chat.commands.list().prompts : [];
    const rows = prompts.map(({ name, description }) => [name, description]);
    if (rows.length > 0) terminal.print(["", "This project's prompts:", indent(table(rows))]);
  };
  for await (const line of replInput(cli, standsAlone)) {
    if (QUIT.includes(splitCommand(line)?.name ?? "")) break;
    isAtPrompt = false;
    await run(line).catch((error) => cli.fail(error));
    isAtPrompt = true;
    if (!terminal.interactive) continue; // A script's failure is its exit status, and a signal ends it.
    cli.status = 0;
    cli.resume();
  }
}
