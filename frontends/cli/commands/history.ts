import { Argument } from "commander";
import type { Status } from "../../../app/service/generations.ts";
import { repeated, wholeNumber } from "../../shared/command-line/arguments.ts";
import type { Cli } from "../../shared/command-line/cli.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, green, indent, lines, next, type Part, paragraphs, t } from "../../shared/text.ts";

type RollbackFlags = { storage?: boolean; only?: string[]; yes?: boolean };

const loadViews = (): Promise<typeof import("../views/status.ts")> => import("../views/status.ts");

/** Prints the project's status. `lead`, such as "Approved. ", goes before it, except with --json. */
export async function showStatus<T extends Status>(cli: Cli, result: T, lead?: Part): Promise<void> {
  const { statusView } = await loadViews();
  cli.show(result, () => t`${lead}${statusView(result)}`);
}

export const historyCommands: Commands = (program, cli) => {
  program
    .command("generations")
    .description("list the generations, and why each exists")
    .action(async () => cli.show((await cli.service()).generations.list(), (await loadViews()).historyView));

  program
    .command("diff")
    .description("compare two generations")
    .argument("<a>", "a generation's number", wholeNumber)
    .argument("<b>", "another", wholeNumber)
    .action(async (a: number, b: number) => {
      const { detailsView, EVERYTHING } = await import("../../shared/views/review.ts");
      cli.show((await cli.service()).generations.diff(a, b), ({ changes }) =>
        paragraphs(
          bold(`From generation ${a} to generation ${b}`),
          changes.length > 0 ? detailsView(changes, EVERYTHING, cli.terminal.width) : "They hold the same builds.",
          next("rho rollback N", "makes a generation's builds active again."),
        ),
      );
    });

  program
    .command("show <plugin>")
    .description("show a plugin's permissions, calls, failures, latency and last crash")
    .action(async (plugin: string) => {
      cli.show(await (await cli.service()).plugins.show(plugin), (await loadViews()).detailsView);
    });

  program
    .command("rollback")
    .description("undo the latest approval, or go back to what generation N held")
    .argument("[n]", "a generation's number", wholeNumber)
    .option("--storage", "also put back each changed plugin's storage")
    .option("--only <plugin>", "roll back this plugin alone; may be repeated", repeated)
    .option("--yes", "don't ask")
    .action(async (generation: number | undefined, { storage, only, yes }: RollbackFlags) => {
      const { generations } = await cli.service();
      const plan = generations.planRollback({ generation, storage, only });
      await cli.requireYes(yes, "Roll back?", (await loadViews()).rollbackView(plan));
      const status = await generations.rollback({ generation, storage, only, from: plan.from });
      await showStatus(cli, { ...status, changes: plan.changes }, t`\n`);
    });

  program
    .command("restore <plugin>")
    .description("put a plugin's source from a generation back in the folder")
    .argument("[n]", "a generation's number; the default is the last that held it", wholeNumber)
    .action(async (name: string, generation: number | undefined) => {
      cli.show(await (await cli.service()).plugins.restore(name, generation), ({ plugin, version, files, saved }) =>
        lines(
          files.length > 0 || saved
            ? t`${green("Restored")} ${plugin} ${version}.`
            : `The folder holds that source of ${plugin} already.`,
          files.length > 0 && indent(files),
          saved && `What it replaced is saved in ${saved}.`,
          next("rho propose", "proposes it, unless it is what is active."),
        ),
      );
    });

  program
    .command("safe-mode")
    .description("take all plugin code out, or let it back in")
    .addArgument(new Argument("<state>").choices(["on", "off"]))
    .option("--yes", "don't ask before turning it off")
    .action(async (state: string, { yes }: { yes?: boolean }) => {
      const { generations } = await cli.service();
      if (state === "off") {
        const { plugins, safeModeReason } = generations.status();
        const preface = lines(
          safeModeReason ? `Safe mode is on. ${safeModeReason}` : "Safe mode is off already.",
          plugins.length > 0 &&
            `Without it, these run: ${plugins.map(({ name, version }) => `${name} ${version}`).join(", ")}.`,
        );
        await cli.requireYes(yes || !safeModeReason, "Turn safe mode off?", preface);
      }
      await showStatus(cli, await generations.setSafeMode(state === "on"));
    });

  program
    .command("logs <plugin>")
    .description("show what a plugin printed")
    .option("-f, --follow", "go on printing, until Ctrl-C")
    .action(async (plugin: string, { follow }: { follow?: boolean }) => {
      const { plugins } = await cli.service();
      const { logView } = await loadViews();
      const none = `${plugin} has printed nothing. What it gives console.log appears here.`;
      if (follow) for await (const line of plugins.followLogs(plugin, cli.signal)) cli.show(line, logView);
      else cli.show(await plugins.logs(plugin), ({ logs }) => (logs.length > 0 ? logs.map(logView) : none));
    });
};
