import type { Secrets } from "../../../app/service/secrets.ts";
import { cancelled } from "../../../base/abort.ts";
import { readStdin } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, dim, green, next, paragraphs, type Text, table, yellow } from "../../shared/text.ts";

const secretsView = ({ secrets }: Secrets): Text =>
  paragraphs(
    secrets.length === 0
      ? "This project has no secrets."
      : table(
          secrets.map(({ name, set, usedBy }) => [
            bold(name),
            set ? green("set") : yellow("not set"),
            dim(usedBy.join(", ")),
          ]),
        ),
    secrets.length > 0 && secrets.every(({ set }) => set)
      ? next("rho status", "lists the tools.")
      : next(`rho secret set ${secrets.find(({ set }) => !set)?.name ?? "NAME"}`),
  );

export const secretCommands: Commands = (program, cli) => {
  const secret = program.command("secret").description("set, list or remove this project's secrets");
  secret
    .command("set")
    .description("read a secret's value from the terminal or stdin")
    .argument("<name>")
    .action(async (name: string) => {
      const { secrets } = await cli.service();
      secrets.requireName(name);
      const value = process.stdin.isTTY
        ? await cli.terminal.secret(`Value of ${name} (not shown): `, cli.signal)
        : await readStdin(cli);
      if (value === undefined) throw cancelled("Nothing was changed.");
      cli.show(await secrets.set(name, value), secretsView);
    });
  secret
    .command("list")
    .description("list the secrets' names, and the plugins that use them")
    .action(async () => cli.show((await cli.service()).secrets.list(), secretsView));
  secret
    .command("remove")
    .description("forget a secret")
    .argument("<name>")
    .action(async (name: string) => cli.show(await (await cli.service()).secrets.remove(name), secretsView));
};
