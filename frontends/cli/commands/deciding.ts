// `rho review`, `rho approve` and `rho reject`.
import { chooseChanges, type Review } from "../../../app/service/proposals.ts";
import { shellQuoteIfNeeded } from "../../../base/text.ts";
import { type Cli, usage } from "../../shared/command-line/cli.ts";
import { createLookUp } from "../../shared/command-line/reviewing.ts";
import { narrowReview, orderChanges, withNeeded } from "../../shared/review-words.ts";
import { dim, green, jsonText, lines, next, paragraphs, type Text, t, yellow } from "../../shared/text.ts";
import { detailsView, type Extras } from "../../shared/views/review.ts";
import { openingView, summaryView } from "../../shared/views/summary.ts";
import { showStatus } from "./history.ts";

const toOnlyFlags = (plugins: string[] = []): string =>
  plugins.map((name) => ` --only ${shellQuoteIfNeeded(name)}`).join("");

/** Throws if one of the plugins isn't waiting. */
function requireWaiting(whole: Review, plugins: string[]): Review {
  chooseChanges(whole.changes, plugins);
  return narrowReview(whole, plugins);
}

export async function review(
  cli: Cli,
  plugins: string[],
  { input, ...flags }: Extras & { details?: boolean; input?: number },
): Promise<void> {
  const { proposals } = await cli.service();
  const isDetailed = plugins.length > 0 || Object.keys(flags).length > 0;
  if (input !== undefined) {
    if (isDetailed) throw usage("--input prints one call's input, and takes no plugin or other option.");
    return cli.show(await proposals.recordedInput(input), (call) => jsonText(call.input, 2));
  }
  const whole = await proposals.review();
  const shown = plugins.length > 0 ? requireWaiting(whole, plugins) : whole;
  const { width, height } = cli.terminal;
  const only = shown.changes.length < whole.changes.length ? withNeeded(whole.changes, plugins) : undefined;
  const view = (): Text =>
    isDetailed
      ? paragraphs(lines(openingView(shown, width)), t`${detailsView(orderChanges(shown), flags, width)}\n`)
      : summaryView(shown, { width, height, maxRows: 19 });
  const rejecting = `or \`rho reject${toOnlyFlags(only && plugins)}\`.`;
  cli.show(shown, () =>
    lines(
      view(),
      isDetailed && dim("--source, --calls and --packages show more."),
      t`${dim("Digest:")} ${shown.digest}`,
      next(
        `rho approve${cli.terminal.interactive ? "" : " --digest DIGEST"}${toOnlyFlags(only)}`,
        isDetailed ? rejecting : `${rejecting} \`rho review NAME\` shows details.`,
      ),
    ),
  );
}

/** Shows the changes, with those that they need, and asks. Returns what the person agreed to. */
async function confirm(cli: Cli, whole: Review, named: string[] | undefined): Promise<string[] | undefined> {
  const only = named && withNeeded(whole.changes, named);
  const shown = only ? requireWaiting(whole, only) : whole;
  const added = only?.filter((plugin) => !named?.includes(plugin)) ?? [];
  const preface = lines(
    summaryView(shown, { width: cli.terminal.width, height: cli.terminal.height }),
    added.length > 0 &&
      yellow(`${named?.join(", ")} can't be approved without ${added.join(", ")}, which is waiting too.`),
  );
  await cli.requireYes(false, added.length > 0 ? "Approve them together?" : "Approve?", preface, {
    flag: `--digest ${whole.digest}${toOnlyFlags(only)}`,
    lookUp: createLookUp(shown, cli.terminal),
  });
  return only;
}

export async function approve(cli: Cli, { digest, only }: { digest?: string; only?: string[] }): Promise<void> {
  const { proposals } = await cli.service();
  const ask = async (): Promise<Parameters<typeof proposals.approve>[0]> => {
    const seen = await proposals.review();
    return { digest: seen.digest, troubles: seen.troubles, only: await confirm(cli, seen, only) };
  };
  const status = await proposals.approve(digest === undefined ? await ask() : { digest, only });
  await showStatus(cli, status, green("Approved. "));
}

export async function reject(cli: Cli, choice: { reason?: string; digest?: string; only?: string[] }): Promise<void> {
  const result = await (await cli.service()).proposals.reject(choice);
  await showStatus(cli, result, `Rejected ${result.rejected.join(", ")}. `);
}
