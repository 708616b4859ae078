// The commands for everyday work on plugins: try, test, propose, approve, call and so on.

import { toError } from "../../../base/errors.ts";
import { shellQuoteIfNeeded } from "../../../base/text.ts";
import { readInput, repeated } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, dim, green, indent, lines, next, paragraphs, t, valueView } from "../../shared/text.ts";
import { showStatus } from "./history.ts";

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
    .description("show what the proposal would change")
    .action(async () => {
      const { reviewView } = await import("../../shared/views/review.ts");
      cli.show(await (await cli.service()).proposals.review(), (review) =>
        paragraphs(
          reviewView(review),
          lines(
            t`${dim("Digest:")} ${review.digest}`,
            next("rho approve", "or `rho reject --reason R`. Without a terminal, add `--digest D`."),
          ),
        ),
      );
    });

  program
    .command("approve")
    .description("make the proposal the active generation")
    .option("--digest <digest>", "approve without asking, if this is the proposal's digest")
    .option("--only <plugin>", "approve this plugin's change alone; may be repeated", repeated)
    .action(async ({ digest, only }: { digest?: string; only?: string[] }) => {
      const { proposals } = await cli.service();
      if (digest === undefined) {
        const review = await proposals.review();
        const changes = review.changes.filter(({ plugin }) => !only || only.includes(plugin));
        const onlyFlags = (only ?? []).map((name) => ` --only ${shellQuoteIfNeeded(name)}`).join("");
        const { reviewView } = await import("../../shared/views/review.ts");
        const preface = reviewView({ ...review, changes });
        // No changes means that --only matched no plugin. Nothing is asked, and `approve` reports the wrong name.
        if (changes.length > 0)
          await cli.requireYes(false, "Approve?", preface, `--digest ${review.digest}${onlyFlags}`);
        digest = review.digest;
      }
      await showStatus(cli, await proposals.approve({ digest, only }), green("Approved. "));
    });

  program
    .command("reject")
    .description("drop the proposal")
    .option("--reason <text>", "what the agent will read")
    .option("--digest <digest>", "only if this is the proposal's digest")
    .action(async (options: { reason?: string; digest?: string }) => {
      await showStatus(cli, await (await cli.service()).proposals.reject(options), "Rejected. ");
    });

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
      const { schemaView } = await import("../../shared/views/review.ts");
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
