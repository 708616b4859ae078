import type { Secrets } from "../../../app/service/secrets.ts";
import { readSecret } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, dim, green, next, paragraphs, type Text, table, yellow } from "../../shared/text.ts";

function secretsView({ secrets }: Secrets): Text {
  if (secrets.length === 0) return paragraphs("This project has no secrets.", next("rho secret set NAME"));
  const missing = secrets.find(({ set }) => !set);
  const rows = secrets.map(({ name, set, usedBy }) => [
    bold(name),
    set ? green("set") : yellow("not set"),
    dim(usedBy.join(", ")),
  ]);
  return paragraphs(
    table(rows),
    missing ? next(`rho secret set ${missing.name}`) : next("rho status", "lists the tools."),
  );
}

export const secretCommands: Commands = (program, cli) => {
  const secret = program.command("secret").description("set, list or remove this project's secrets");
  secret
    .command("set <name>")
    .description("read a secret's value from the terminal or stdin")
    .action(async (name: string) => {
      const { secrets } = await cli.service();
      secrets.requireName(name);
      cli.show(await secrets.set(name, await readSecret(cli, `Value of ${name}`)), secretsView);
    });
  secret
    .command("list")
    .description("list the secrets' names, and the plugins that use them")
    .action(async () => cli.show((await cli.service()).secrets.list(), secretsView));
  secret
    .command("remove <name>")
    .description("forget a secret")
    .action(async (name: string) => cli.show(await (await cli.service()).secrets.remove(name), secretsView));
};
