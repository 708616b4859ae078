import { relative } from "node:path";
import type { Shipped } from "../../../app/project/scaffold.ts";
import type { AddResult } from "../../../app/service/plugins.ts";
import { count } from "../../../base/text.ts";
import { usage } from "../../shared/command-line/cli.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, dim, green, lines, next, paragraphs, red, type Text, t, table, yellow } from "../../shared/text.ts";

const MARKS = { ok: green("✓"), warning: yellow("!"), failed: red("✗") };

const IN_FOLDER = { same: green("added"), different: yellow("yours differs") };

const shippedView = ({ plugins }: Shipped): Text =>
  paragraphs(
    table(plugins.map(({ name, description, inFolder }) => [bold(name), description, inFolder && IN_FOLDER[inFolder]])),
    next("rho add NAME", "copies one into the plugins folder. It also takes a path, a git URL or an npm package."),
  );

const addedView = ({ plugin, source, files, saved }: AddResult["added"]): Text =>
  lines(
    files.length === 0
      ? t`${bold(plugin)} is in the plugins folder already, just as ${source} has it.`
      : t`${green("✓")} Copied ${bold(plugin)} from ${source}: ${files.length === 1 ? files : count(files.length, "file")}`,
    saved && t`${dim("What had that name is now in")} ${saved}`,
  );

export const setUpCommands: Commands = (program, cli) => {
  program
    .command("init")
    .description("make the plugins folder, with types for your editor")
    .action(async () => {
      const [project, { init }] = [await cli.project(), await import("../../../app/project/scaffold.ts")];
      cli.show(init(project), ({ folder }) =>
        lines(
          t`${green("✓")} ${relative(project.cwd, folder) || "."} is ready, and your editor knows the types of rho:plugin there.`,
          next("rho new NAME", "writes a plugin."),
        ),
      );
    });

  program
    .command("new <name>")
    .description("write a plugin that works as it is")
    .action(async (name: string) => {
      const [project, { newPlugin }] = [await cli.project(), await import("../../../app/project/scaffold.ts")];
      cli.show(newPlugin(project, name), ({ file, tool }) =>
        lines(
          t`${green("✓")} Wrote ${relative(project.cwd, file)}, with the tool ${bold(tool)}.`,
          next("rho propose", `builds it. Then \`rho approve\`, and \`rho call ${tool}\`.`),
        ),
      );
    });

  program
    .command("adopt")
    .description("bring back state that was set aside, or that of a project which has moved here")
    .argument("[old-path]", "where the project was, or one of rho's state folders (default: this path)")
    .action(async (oldPath: string | undefined) => {
      const { adopt } = await import("../../../app/project/adoption.ts");
      cli.show(await adopt(await cli.project(), oldPath), ({ from, generation, copied, setAside }) =>
        lines(
          t`${green("✓")} ${copied ? "Copied" : "Moved"} the state of ${from} here. Generation ${generation} is active.`,
          setAside && `What rho had kept for this path, with nothing approved, is in ${setAside}.`,
          next("rho status"),
        ),
      );
    });

  program
    .command("doctor")
    .description("say what works on this machine, and how to fix the rest")
    .action(async () => {
      const report = await (await import("../../../app/doctor.ts")).doctor(cli.options);
      cli.show(report, ({ ok, checks }) =>
        paragraphs(
          table(
            checks.map(({ name, status, detail }) => [t`${MARKS[status]} ${bold(name)}`, lines(...detail.split("\n"))]),
          ),
          ok ? next("rho demo", "shows rho at work.") : next("rho doctor", "again, once what failed is fixed."),
        ),
      );
      if (!report.ok) cli.status = 1;
    });

  program
    .command("demo")
    .description("see rho at work in a scratch folder, with no key and no network")
    .action(async () => (await import("../demo/demo.ts")).runDemo(cli));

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
      const { proposingView } = await import("../../shared/views/proposing.ts");
      const { proposal } = generations.status();
      cli.show(result, ({ added }) => paragraphs(addedView(added), proposingView(result, proposal?.plugins ?? [])));
      if (result.problems.length > 0) cli.status = 1;
    });
};
