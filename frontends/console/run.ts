import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Service } from "../../app/service/service.ts";
import { findProgram } from "../../base/paths.ts";
import { type Cli, usage } from "../shared/command-line/cli.ts";
import { printWarnings } from "../shared/command-line/watch.ts";
import { News } from "../shared/news.ts";
import { bold, dim, lines, t } from "../shared/text.ts";
import { LiveState } from "./live.ts";
import { Questions } from "./questions.ts";
import { ConsoleServer } from "./server.ts";

function openBrowser({ project }: Service, server: ConsoleServer, cli: Cli): void {
  const failed = (): void => cli.notice("No browser could be started. Open that address in one.");
  const opener = findProgram(process.platform === "darwin" ? "open" : "xdg-open", process.env, project.root);
  if (!opener) return void failed();
  const child = spawn(opener, [server.createTicketUrl()], { stdio: "ignore", detached: true });
  child.on("error", failed).on("exit", (status) => status && failed());
  child.unref();
}

export async function runConsole(cli: Cli, { port = 0, open }: { port?: number; open: boolean }): Promise<void> {
  const { promptFile, outputFormat, json } = cli.flags;
  if (promptFile ?? outputFormat)
    throw usage("--prompt-file and --output-format are for one prompt.", "Leave them out, and prompt in the console.");
  const questions = new Questions();
  const service = await cli.service({ agent: true, ask: (text, signal) => questions.ask(text, signal) });
  printWarnings(service, cli);
  await using live = await LiveState.start(service, questions);
  using server = await ConsoleServer.start(service, live, port);
  await service.proposals.watch();
  const { origin, token } = server;
  cli.show({ url: `${origin}/#token=${token}`, origin, token }, ({ url }) =>
    lines(t`The console is at ${bold(url)}`, dim("Whoever has that address can approve plugins. Ctrl-C stops.")),
  );
  if (open) openBrowser(service, server, cli);
  await using _news = json ? undefined : new News(service.generations, cli.terminal);
  if (!cli.signal.aborted) await once(cli.signal, "abort");
}
