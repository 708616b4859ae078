import type { SessionInfo } from "../../../app/project/sessions.ts";
import { clip, count } from "../../../base/text.ts";
import { wholeNumber } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { cyan, dim, lines, next, paragraphs, type Text, t, table } from "../../shared/text.ts";
import { dateTime } from "../../shared/words.ts";

const SHOWN_BY_DEFAULT = 20;
const SHORT_ID_CHARS = 8;
const MAX_TITLE_CHARS = 60;

/** Shortens only a random (version 4) UUID. Sessions made by pi have ids that start with the time, and look alike. */
const shortId = (id: string): string => (/^[\da-f]{8}-[\da-f]{4}-4/.test(id) ? id.slice(0, SHORT_ID_CHARS) : id);

function sessionsView(sessions: SessionInfo[], isSearch: boolean, isFull: boolean): Text {
  const [latest] = sessions;
  if (!latest) return isSearch ? t`No session has all of those words.` : t`This project has no session yet.`;
  const rows = sessions.flatMap(({ id, updatedAt, messages, title, match }) => [
    [cyan(shortId(id)), dateTime(updatedAt), count(messages, "message"), clip(title, MAX_TITLE_CHARS)],
    match !== undefined && ["", "", "", dim(match)],
  ]);
  return paragraphs(
    table(rows),
    lines(
      isFull && dim("There may be older ones: -n N shows more."),
      next(`rho --resume ${shortId(latest.id)}`, "carries one on."),
    ),
  );
}

export const sessionCommands: Commands = (program, cli) => {
  program
    .command("sessions")
    .description("list the agent's sessions, or search them")
    .argument("[words...]", "only sessions whose prompts and replies hold them all")
    .option("-n, --last <n>", `the latest N; ${SHOWN_BY_DEFAULT} by default, and all with --json`, wholeNumber)
    .option("--rebuild", "rebuild the index from the session files")
    .action(async (words: string[], { last: wanted, rebuild }: { last?: number; rebuild?: boolean }) => {
      const { listProjectSessions } = await import("../../../app/project/sessions.ts");
      const last = wanted ?? (cli.flags.json ? undefined : SHOWN_BY_DEFAULT);
      cli.show(listProjectSessions(await cli.project(), { words, last, rebuild }), ({ sessions }) =>
        sessionsView(sessions, words.length > 0, sessions.length === last),
      );
    });
};
