import type { Json } from "../../../base/json.ts";
import { testedView, triedView } from "../../shared/views/trials.ts";
import { readInput } from "../arguments.ts";
import type { Commands } from "../program.ts";

export const trialCommands: Commands = (program, session) => {
  program
    .command("try")
    .description("run a tool as it is in the plugins folder, and only show what it would write")
    .argument("<tool>")
    .argument("[json]", "its input, or - to read that from stdin")
    .option("--live", "let it use its network, secrets, programs and tools for real, without asking")
    .option("--no-live", "refuse it those, without asking")
    .action(async (tool: string, json: string | undefined, { live }: { live?: boolean }) => {
      const input = (await readInput(json, session)) as Json;
      const { tryIn } = await import("../../../app/service/trials.ts");
      const options = { live, ask: session.options.ask, signal: session.signal };
      const tried = await tryIn(await session.app(), tool, input, options);
      session.show(tried, (result) => triedView(result, tool));
      if (!tried.ok) session.status = 1;
    });

  program
    .command("test")
    .description("check plugins and run their examples, without proposing")
    .argument("[plugin]", "the default is every one in the plugins folder")
    .action(async (plugin: string | undefined) => {
      const { testIn } = await import("../../../app/service/trials.ts");
      const tested = await testIn(await session.app(), plugin, session.signal);
      session.show(tested, testedView);
      if (!tested.ok) session.status = 1;
    });
};
