import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, lines, next, paragraphs, type Text } from "../../shared/text.ts";

const hostsView = ({ hosts }: { hosts: string[] }): Text =>
  hosts.length === 0
    ? lines("Commands in this project reach no host without asking.", next("rho hosts allow HOST"))
    : paragraphs(
        lines("Commands in this project may reach:", ...hosts.map((host) => bold(`  ${host}`))),
        next("rho hosts forget HOST", "takes one back."),
      );

export const hostCommands: Commands = (program, cli) => {
  const group = program.command("hosts").description("list, allow or forget the hosts that shell commands may reach");
  const createAction =
    (change?: "allow" | "forget") =>
    async (given: string[]): Promise<void> => {
      const { hosts } = await cli.service();
      if (change) hosts[change](given);
      cli.show({ hosts: hosts.list() }, hostsView);
    };
  group.command("list", { isDefault: true }).description("list them").action(createAction());
  group
    .command("allow <host...>")
    .description("allow hosts, such as packages.example.org, *.example.com or 127.0.0.1:5432")
    .action(createAction("allow"));
  group.command("forget <host...>").description("ask about hosts again").action(createAction("forget"));
};
