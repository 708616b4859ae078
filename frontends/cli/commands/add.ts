import type { Shipped } from "../../../app/project/scaffold.ts";
import type { Added } from "../../../app/service/plugins.ts";
import { count } from "../../../base/text.ts";
import { usage } from "../../shared/command-line/cli.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, dim, green, lines, next, paragraphs, type Text, t, table, yellow } from "../../shared/text.ts";
import { proposingView } from "../../shared/views/proposing.ts";

const IN_FOLDER = { same: green("added"), different: yellow("yours differs") };

const shippedView = ({ plugins }: Shipped): Text =>
  paragraphs(
    table(plugins.map(({ name, description, inFolder }) => [bold(name), description, inFolder && IN_FOLDER[inFolder]])),
    next("rho add NAME", "copies one into the plugins folder. It also takes a path, a git URL or an npm package."),
  );

const addedView = ({ plugin, source, files, saved }: Added["added"]): Text =>
  lines(
    files.length === 0
      ? t`${bold(plugin)} is in the plugins folder already, just as ${source} has it.`
      : t`${green("✓")} Copied ${bold(plugin)} from ${source}: ${files.length === 1 ? files : count(files.length, "file")}`,
    saved && t`${dim("What had that name is now in")} ${saved}`,
  );

export const addCommands: Commands = (program, cli) => {
  program
    .command("add")
    .description("copy a plugin in and propose it, or list those that come with rho")
    .argument("[source]", "a name from that list, a path, a git URL (with #TAG if you like) or an npm package")
    .option("--name <plugin>", "which one, if the source holds several")
    .option("--force", "replace a different plugin of that name, which is saved first")
    .action(async (source: string | undefined, options: { name?: string; force?: boolean }) => {
      if (source === undefined) {
        if (Object.keys(options).length > 0) throw usage("There is no source to add.", "Write `rho add SOURCE`.");
        const { listShipped } = await import("../../../app/project/scaffold.ts");
        return cli.show(await listShipped(await cli.project()), shippedView);
      }
      const { plugins, generations } = await cli.service();
      const result = await plugins.add(source, { ...options, signal: cli.signal });
      const { proposal } = generations.status();
      cli.show(result, ({ added }) => paragraphs(addedView(added), proposingView(result, proposal?.plugins ?? [])));
      if (result.problems.length > 0) cli.status = 1;
    });
};
