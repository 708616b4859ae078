import { Argument, type Command } from "commander";
import type { Recordings } from "../../../app/service/plugins.ts";
import { count } from "../../../base/text.ts";
import { POLICIES, wholeNumber } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, lines, next, paragraphs, type Text, t, table } from "../../shared/text.ts";
import { size } from "../../shared/words.ts";
import { showStatus } from "./history.ts";

const clearedView = (plugin: string | undefined): Text =>
  lines(
    `The recorded calls of ${plugin ?? "every plugin"} are erased, with the crashes, logs and replays that quote them.`,
    "The audit log and the agent's sessions still hold inputs and results. Plugins keep what they stored, and checkpoints keep their copies of files.",
  );

const recordsView = ({ recording, records }: Recordings): Text =>
  paragraphs(
    table(records.map(({ plugin, tool, calls, bytes }) => [bold(plugin), tool, count(calls, "call"), size(bytes)])),
    lines(
      `${recording ? "Calls are recorded, for replay." : "Calls are not recorded."}${records.length > 0 ? "" : " None is kept now."}`,
      recording ? next("rho records off", "stops that, and `rho records clear` erases them.") : next("rho records on"),
    ),
  );

export const maintenanceCommands: Commands = (program, cli) => {
  program
    .command("policy")
    .description("show or set what is approved without asking")
    .addArgument(new Argument("[policy]").choices(POLICIES))
    .action(async (given: string | undefined) => {
      const { POLICY_DESCRIPTIONS } = await import("../../shared/views/proposing.ts");
      cli.show(await (await cli.service()).proposals.standingPolicy(given), ({ policy }) =>
        lines(
          t`The standing policy is ${bold(policy)}. ${POLICY_DESCRIPTIONS[policy]}`,
          policy === "ask"
            ? next("rho policy same-permissions", "asks less.")
            : next("rho policy ask", "brings every review back."),
        ),
      );
    });

  for (const [name, description] of [
    ["disable", "pause a plugin until it is enabled"],
    ["enable", "end a plugin's pause"],
  ] as const) {
    program
      .command(`${name} <plugin>`)
      .description(description)
      .action(async (plugin: string) => {
        await showStatus(cli, await (await cli.service()).plugins.setEnabled(plugin, name === "enable"));
      });
  }

  program
    .command("records")
    .description("show the calls recorded for replay, turn recording on or off, or clear them")
    .addArgument(new Argument("[action]").choices(["on", "off", "clear"]))
    .argument("[plugin]", "for clear: this plugin's alone")
    .action(async (action: string | undefined, plugin: string | undefined, _: unknown, command: Command) => {
      if (plugin !== undefined && action !== "clear")
        command.error("Recording is on or off for the whole project", { exitCode: 2 });
      const change =
        action === "clear" ? { clear: { plugin } } : { recording: action === undefined ? undefined : action === "on" };
      cli.show(await (await cli.service()).plugins.records(change), (recordings) =>
        paragraphs(action === "clear" && clearedView(plugin), recordsView(recordings)),
      );
    });

  program
    .command("gc")
    .description("prune old builds, copies of storage and checkpoints, and give the space back")
    .option(
      "--keep <n>",
      "keep all that the newest N generations hold (default: builds of 100, and 32 MB of each plugin's copies)",
      wholeNumber,
    )
    .action(async ({ keep }: { keep?: number }) => {
      cli.show(await (await cli.service()).generations.gc(keep), ({ builds, copies, checkpoints, freedBytes }) =>
        lines(
          `Pruned ${count(builds, "build")}, ${count(copies, "copy", "copies")} of storage and ${count(checkpoints, "checkpoint")}, and freed ${size(freedBytes)}.`,
          next("rho generations", "still lists the whole history."),
        ),
      );
    });
};
