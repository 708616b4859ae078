import type { Json } from "../../../base/json.ts";
import { readInput } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { testedView, triedView } from "../../shared/views/trials.ts";

export const trialCommands: Commands = (program, cli) => {
  program
    .command("try")
    .description("run a tool as it is in the plugins folder, and only show what it would write")
    .argument("<tool>")
    .argument("[json]", "its input, or - to read that from stdin")
    .option("--live", "let it use its network, secrets, programs and tools for real, without asking")
    .option("--no-live", "refuse it those, without asking")
    .action(async (tool: string, json: string | undefined, { live }: { live?: boolean }) => {
      const input = (await readInput(json, cli)) as Json;
      const tried = await (await cli.service()).plugins.try(tool, input, { live, signal: cli.signal });
      cli.show(tried, (result) => triedView(result, tool));
      if (!tried.ok) cli.status = 1;
    });

  program
    .command("test")
    .description("check plugins and run their examples, without proposing")
    .argument("[plugin]", "the default is every one in the plugins folder")
    .action(async (plugin: string | undefined) => {
      const tested = await (await cli.service()).plugins.test(plugin, cli.signal);
      cli.show(tested, testedView);
      if (!tested.ok) cli.status = 1;
    });
};
