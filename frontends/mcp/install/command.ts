import { Argument, type Command } from "commander";
import { type Cli, usage } from "../../shared/command-line/cli.ts";
import { block, dim, green, lines, type Text, t, yellow } from "../../shared/text.ts";
import { CLIENTS, type ClientName } from "./clients.ts";
import type { Installed } from "./install.ts";

const DONE = { added: "Added rho to", updated: "Updated rho's entry in", none: "rho is already in" };

const installedView = ({ client, file, change, notes, next }: Installed): Text =>
  lines(
    t`${green("✓")} ${DONE[change]} ${file}`,
    notes.map((note) => t`${yellow("Note:")} ${note}`),
    t`${dim("Next:")} ${next}`,
    `${CLIENTS[client].title}'s own shell can run \`rho approve\`. rho's docs/reference/mcp-clients.md has the rule that stops it.`,
  );

/** Returns the flags, such as `--frozen`, that were given to `rho mcp install` for the installed server to use. */
function serverFlags(mcp: Command, { flags }: Cli): string[] {
  const given = mcp.options.filter((option) => mcp.getOptionValueSource(option.attributeName()) === "cli");
  const httpOption = given.find((option) => option.required || option.long === "--http");
  if (httpOption)
    throw usage(`${httpOption.long} is for serving over HTTP, and the entry uses stdio.`, "Leave it out.");
  const switches = [...given.map(({ long }) => long), flags.safe && "--safe", flags.unconfined && "--unconfined"];
  return switches.filter((flag) => typeof flag === "string");
}

export function addInstall(mcp: Command, cli: Cli): void {
  mcp
    .command("install")
    .description("add rho to a client's MCP servers, with any of --fixed-tools, --frozen and --no-ask")
    .addArgument(new Argument("<client>", "the agent or editor").choices(Object.keys(CLIENTS)))
    .option("--user", "write your own file, for every project, and not this project's")
    .option("--print", "print the entry, and write nothing")
    .action(async (client: ClientName, options: { user?: boolean; print?: boolean }) => {
      const { install, print } = await import("./install.ts");
      const request = {
        project: await cli.project(),
        env: process.env,
        user: options.user ?? false,
        namesPlugins: cli.flags.plugins !== undefined,
        switches: serverFlags(mcp, cli),
      };
      if (!options.print) return cli.show(await install(client, request), installedView);
      const printed = print(client, request);
      cli.show(printed, ({ text }) => block(text.trimEnd()));
      if (cli.isForPeople) cli.terminal.warn(dim(t`It belongs in ${printed.file}`));
    });
}
