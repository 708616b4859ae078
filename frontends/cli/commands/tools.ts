// The commands for everyday work on plugins: try, test, propose, approve, call and so on.

import { toError } from "../../../base/errors.ts";
import { readInput, repeated, requireOnlyFlags, wholeNumber } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, dim, indent, lines, next, paragraphs, t, valueView } from "../../shared/text.ts";
import { showStatus } from "./history.ts";

const loadDeciding = (): Promise<typeof import("./deciding.ts")> => import("./deciding.ts");

export const toolCommands: Commands = (program, cli) => {
  program
    .command("try <tool>")
    .description("run a tool as it is in the plugins folder, and only show what it would write")
    .argument("[json]", "its input, or - to read that from stdin")
    .option("--live", "let it use its network, secrets, programs and tools for real, without asking")
    .option("--no-live", "refuse it those, without asking")
    .action(async (tool: string, json: string | undefined, { live }: { live?: boolean }) => {
      const input = await readInput(json, cli);
      const tried = await (await cli.service()).plugins.try(tool, input, { live, signal: cli.signal });
      const { triedView } = await import("../views/trials.ts");
      cli.show(tried, (result) => triedView(result, tool));
      if (!tried.ok) cli.status = 1;
    });

  program
    .command("test")
    .description("check plugins and run their examples, without proposing")
    .argument("[plugin]", "the default is every one in the plugins folder")
    .action(async (plugin: string | undefined) => {
      const tested = await (await cli.service()).plugins.test(plugin, cli.signal);
      cli.show(tested, (await import("../views/trials.ts")).testedView);
      if (!tested.ok) cli.status = 1;
    });

  program
    .command("propose")
    .description("build and test what changed in the plugins folder")
    .option("--retry", "also propose what was reverted, rolled back or rejected")
    .option("--frozen", "fail if the folder and rho.lock disagree")
    .option("--note <text>", "say what the change is for")
    .action(async (options: { retry?: boolean; frozen?: boolean; note?: string }) => {
      const { proposals, generations } = await cli.service();
      const result = await proposals.propose({ ...options, signal: cli.signal });
      const { proposingView } = await import("../../shared/views/proposing.ts");
      cli.show(result, () => proposingView(result, generations.status().proposal?.plugins ?? []));
      if (result.problems.length > 0) cli.status = 1;
    });

  program
    .command("review")
    .description("show what the proposal would change, in one line for each plugin")
    .argument("[plugin...]", "show these plugins' details")
    .option("--details", "show every plugin's details")
    .option("--calls", "list every past call that isn't the same")
    .option("--packages", "list every package that changes")
    .option("--source", "show the source's diff")
    .option("--input <id>", "print the whole input of a past call", wholeNumber)
    .action(async (plugins: string[], flags) => (await loadDeciding()).review(cli, plugins, flags));

  program
    .command("approve")
    .description("make the proposal the active generation")
    .option("--digest <digest>", "approve without asking, if this is the proposal's digest")
    .option("--only <plugin>", "approve this plugin's change alone; may be repeated", repeated)
    .allowExcessArguments()
    .action(async (flags, command) => (await loadDeciding()).approve(cli, requireOnlyFlags(flags, command)));

  program
    .command("reject")
    .description("drop the proposal")
    .option("--reason <text>", "what the agent will read")
    .option("--digest <digest>", "only if this is the proposal's digest")
    .option("--only <plugin>", "reject this plugin's change alone; may be repeated", repeated)
    .allowExcessArguments()
    .action(async (flags, command) => (await loadDeciding()).reject(cli, requireOnlyFlags(flags, command)));

  program
    .command("watch")
    .description("propose each save in the plugins folder, until Ctrl-C")
    .action(async () => (await import("../../shared/command-line/watch.ts")).runWatch(cli));

  program
    .command("call <tool>")
    .description("call a tool")
    .argument("[json]", "its input, or - to read that from stdin")
    .action(async (tool: string, json: string | undefined) => {
      const input = await readInput(json, cli);
      const service = await cli.service();
      const { tools, events } = service;
      using _progress = events.on("tool.progress", ({ text }) => cli.terminal.warn(dim(text)));
      using _refusals = events.on("tool.refused", () => cli.noticeIfEmpty(service));
      const result = await tools.call(tool, input, { signal: cli.signal });
      if (!result.ok) throw toError(result.error);
      cli.show(result, ({ output }) => valueView(output));
    });

  program
    .command("tools")
    .description("list the tools that can be called, with their input")
    .option("--mcp", "start the MCP servers, and list their tools too")
    .action(async ({ mcp }: { mcp?: boolean }) => {
      const service = await cli.service();
      if (mcp) await service.tools.startServers(cli.signal);
      const { schemaView } = await import("../../shared/views/schema.ts");
      cli.show(service.tools.list(), ({ tools }) =>
        paragraphs(
          tools.map(({ name, description, parameters, owner }) =>
            lines(t`${bold(name)} ${dim(`(${owner})`)}`, indent([description, dim(schemaView(parameters))])),
          ),
          next("rho call TOOL '{...}'"),
        ),
      );
    });

  program
    .command("status")
    .description("show what is active, and what waits")
    .action(async () => {
      const service = await cli.service();
      if (!cli.flags.json) cli.noticeIfEmpty(service);
      await showStatus(cli, { ...service.generations.status(), notice: service.generations.emptyNotice() });
    });
};
