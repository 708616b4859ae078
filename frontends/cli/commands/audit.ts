import { once } from "node:events";
import { InvalidArgumentError } from "commander";
import type { AuditLog, AuditQuery } from "../../../app/project/audit-log.ts";
import { repeated, wholeNumber } from "../../shared/command-line/arguments.ts";
import { type Cli, usage } from "../../shared/command-line/cli.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { dim, jsonText, lines, next, t } from "../../shared/text.ts";

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const FOLLOW_FROM_LAST = 10;

function parseTime(text: string): number {
  const [, amount, unit = ""] = /^(\d+)([smhd])$/.exec(text) ?? [];
  if (amount) return Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0);
  const [, day, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[T ](.+))?$/.exec(text) ?? [];
  const parsed = Date.parse(`${day}T${time}`);
  if (day && !Number.isNaN(parsed)) return parsed;
  throw new InvalidArgumentError("Give an age like 15m, 2h or 7d, or a time like 2026-12-25 or 2026-12-25T09:30.");
}

const openLog = async (cli: Cli): Promise<AuditLog> =>
  (await import("../../../app/project/audit-log.ts")).openAuditLog(await cli.project());

/** Prints events as they are read, and waits for stdout to drain, so that a large log is never held in memory. */
async function printEvents(cli: Cli, query: AuditQuery): Promise<void> {
  const { terminal, flags, signal } = cli;
  const { eventView } = await import("../views/audit.ts");
  const isOneObject = flags.json && !query.follow;
  let printed = 0;
  for await (const event of (await openLog(cli)).read({ ...query, signal })) {
    if (isOneObject) terminal.stream(t`${printed === 0 ? t`{"events":[` : ","}${jsonText(event)}`);
    else terminal.print(flags.json ? jsonText(event) : eventView(event));
    printed++;
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain", { signal }).catch(() => undefined);
    if (signal.aborted) break;
  }
  if (query.follow) return;
  if (signal.aborted) {
    cli.status = 1; // Fails silently, because the cause may just be that `head` has closed the pipe.
    return;
  }
  if (isOneObject) return terminal.stream(t`${printed === 0 && t`{"events":[`}]}\n`);
  // The hint goes to stderr, so that a pipe receives only events.
  terminal.warn(lines(printed === 0 && dim("No event matches."), next("rho audit verify", "checks the log.")));
}

export const auditCommands: Commands = (program, cli) => {
  const audit = program
    .command("audit")
    .description("show, follow or verify the log of all that happened")
    .option("--type <type>", "such as tool.end, or tool for all of those; may be repeated", repeated)
    .option("--tool <name>", "this tool's calls and crashes")
    .option("--since <when>", "an age like 15m, 2h or 7d, or a date and time", parseTime)
    .option("--failed", "only what went wrong")
    .option("-n, --last <n>", "the newest N that match", wholeNumber)
    .option("-f, --follow", "go on with new events, until Ctrl-C")
    .action(({ type: types, ...query }: AuditQuery & { type?: string[] }) => {
      const last = query.last ?? (query.follow && query.since === undefined ? FOLLOW_FROM_LAST : undefined);
      return printEvents(cli, { ...query, types, last });
    });

  audit
    .command("verify")
    .description("find lines that were edited, removed, inserted or moved")
    .action(async () => {
      if (Object.keys(audit.opts()).length > 0) throw usage("verify checks the whole log.", "Leave the filters out.");
      const verified = await (await openLog(cli)).verify();
      cli.show(verified, (await import("../views/audit.ts")).verifiedView);
      if (!verified.ok) cli.status = 1;
    });
};
