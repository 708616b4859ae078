import { Option } from "commander";
import type { Requests } from "../../../app/project-settings/accepting.ts";
import type { Cli } from "../../shared/command-line/cli.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { block, bold, dim, green, lines, next, paragraphs, type Text, t, table, yellow } from "../../shared/text.ts";

const KINDS: Record<Requests["requests"][number]["kind"], string> = {
  hook: "After the agent's tools",
  validation: "Before the agent ends",
  mcp_server: "As an MCP server",
  budget: "In the budget",
};

const hasUnaccepted = ({ requests }: Requests): boolean => requests.some(({ accepted }) => !accepted);

function requestsView(asked: Requests, quote: (text: string) => string): Text {
  const { file, digest, requests } = asked;
  if (requests.length === 0) return t`${file ?? "This project"} asks for nothing that needs to be accepted.`;
  return paragraphs(
    ...requests.map(({ kind, text, accepted }) =>
      lines(t`${bold(KINDS[kind])}  ${accepted ? green("accepted") : yellow("not accepted")}`, block(quote(text))),
    ),
    hasUnaccepted(asked) &&
      lines(
        "Commands run confined, as the agent's do. Accepting one does not pin the files that it runs.",
        dim(`Digest: ${digest}`),
      ),
  );
}

async function accept(cli: Cli, flags: { digest?: string; show?: true; forget?: true }): Promise<void> {
  const { requests } = await cli.service();
  if (flags.forget) requests.forgetAll();
  const asked = await requests.list();
  for (const warning of asked.warnings) cli.notice(warning);
  const { quoteUntrusted } = await import("../../../app/project-settings/accepted.ts");
  const view = requestsView(asked, quoteUntrusted);
  const hasDigest = flags.digest !== undefined;
  if (flags.show || flags.forget || (!hasDigest && !hasUnaccepted(asked))) return cli.show(asked, () => view);
  if (!hasDigest) await cli.requireYes(false, "Accept all of it?", view, { flag: `--digest ${asked.digest}` });
  const result = await requests.accept(flags.digest ?? asked.digest);
  cli.show(result, () =>
    lines("Accepted, from the agent's next start.", next("rho accept --forget", "takes it back.")),
  );
}

const memoriesView = ({ memories }: { memories: { id: string; note: string }[] }): Text =>
  memories.length === 0
    ? t`The agent has no notes on this project. It keeps some where RHO.md has \`memories: true\`.`
    : paragraphs(table(memories.map(({ id, note }) => [dim(id), note])), next("rho memories --forget ID"));

export const projectCommands: Commands = (program, cli) => {
  program
    .command("accept")
    .description("show the commands that RHO.md names, and accept them")
    .option("--digest <digest>", "accept without asking, if this is still their digest")
    .addOption(new Option("--show", "only show them").conflicts("digest"))
    .addOption(new Option("--forget", "take back all that was accepted in this project").conflicts(["digest", "show"]))
    .action((flags) => accept(cli, flags));

  program
    .command("memories")
    .description("list the notes that the agent keeps on this project")
    .option("--forget <id...>", "delete these notes, or `all`")
    .action(async ({ forget }: { forget?: string[] }) => {
      const { memories } = await cli.service();
      if (forget) memories.change({ forget: forget.includes("all") ? memories.list().map(({ id }) => id) : forget });
      cli.show({ memories: memories.list() }, memoriesView);
    });
};
