import { toError } from "../../../base/errors.ts";
import { readInput } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { block, bold, dim, indent, jsonText, lines, next, paragraphs, t } from "../../shared/text.ts";
import { schemaView } from "../../shared/views/review.ts";
import { statusView } from "../../shared/views/status.ts";

export const callCommands: Commands = (program, cli) => {
  program
    .command("call")
    .description("call a tool")
    .argument("<tool>")
    .argument("[json]", "its input, or - to read that from stdin")
    .action(async (tool: string, json: string | undefined) => {
      const input = await readInput(json, cli);
      const service = await cli.service();
      const { tools, events } = service;
      using _progress = events.on("tool.progress", ({ text }) => cli.terminal.warn(dim(text)));
      using _refusals = events.on("tool.refused", () => cli.noticeIfEmpty(service));
      const result = await tools.call(tool, input, { signal: cli.signal });
      if (!result.ok) throw toError(result.error);
      const { output } = result;
      cli.show(result, () => (typeof output === "string" ? block(output.replace(/\n$/, "")) : jsonText(output, 2)));
    });

  program
    .command("tools")
    .description("list the tools that can be called, with their input")
    .option("--mcp", "start the MCP servers, and list their tools too")
    .action(async ({ mcp }: { mcp?: boolean }) => {
      const service = await cli.service();
      if (mcp) await service.tools.startServers(cli.signal);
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
      cli.show({ ...service.generations.status(), notice: service.generations.emptyNotice() }, statusView);
    });
};
