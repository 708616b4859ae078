import { relative } from "node:path";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, green, lines, next, paragraphs, red, t, table, yellow } from "../../shared/text.ts";

const MARKS = { ok: green("✓"), warning: yellow("!"), failed: red("✗") };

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
    .command("new")
    .description("write a plugin that works as it is")
    .argument("<name>")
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
};
