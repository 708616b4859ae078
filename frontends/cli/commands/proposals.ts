import { shellQuoteIfNeeded } from "../../../base/text.ts";
import { repeated } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { dim, green, lines, next, paragraphs, t } from "../../shared/text.ts";
import { proposingView } from "../../shared/views/proposing.ts";
import { reviewView } from "../../shared/views/review.ts";
import { statusView } from "../../shared/views/status.ts";

export const proposalCommands: Commands = (program, cli) => {
  program
    .command("propose")
    .description("build and test what changed in the plugins folder")
    .option("--retry", "also propose what was reverted, rolled back or rejected")
    .option("--frozen", "fail if the folder and rho.lock disagree")
    .option("--note <text>", "say what the change is for")
    .action(async (options: { retry?: boolean; frozen?: boolean; note?: string }) => {
      const { proposals, generations } = await cli.service();
      const result = await proposals.propose({ ...options, signal: cli.signal });
      cli.show(result, () => proposingView(result, generations.status().proposal?.plugins ?? []));
      if (result.problems.length > 0) cli.status = 1;
    });

  program
    .command("review")
    .description("show what the proposal would change")
    .action(async () => {
      cli.show(await (await cli.service()).proposals.review(), (review) =>
        paragraphs(
          reviewView(review),
          lines(
            t`${dim("Digest:")} ${review.digest}`,
            next("rho approve", "or `rho reject --reason R`. Without a terminal, add `--digest D`."),
          ),
        ),
      );
    });

  program
    .command("approve")
    .description("make the proposal the active generation")
    .option("--digest <digest>", "approve without asking, if this is the proposal's digest")
    .option("--only <plugin>", "approve this plugin's change alone; may be repeated", repeated)
    .action(async ({ digest, only }: { digest?: string; only?: string[] }) => {
      const { proposals } = await cli.service();
      if (digest === undefined) {
        const review = await proposals.review();
        const changes = review.changes.filter(({ plugin }) => !only || only.includes(plugin));
        const flags = [
          `--digest ${review.digest}`,
          ...(only ?? []).map((name) => `--only ${shellQuoteIfNeeded(name)}`),
        ];
        // With no change left to show, a name is wrong, and approving says which.
        if (changes.length > 0)
          await cli.requireYes(false, "Approve?", reviewView({ ...review, changes }), flags.join(" "));
        digest = review.digest;
      }
      cli.show(await proposals.approve({ digest, only }), (status) => t`${green("Approved.")} ${statusView(status)}`);
    });

  program
    .command("reject")
    .description("drop the proposal")
    .option("--reason <text>", "what the agent will read")
    .option("--digest <digest>", "only if this is the proposal's digest")
    .action(async (options: { reason?: string; digest?: string }) => {
      cli.show(await (await cli.service()).proposals.reject(options), (status) => t`Rejected. ${statusView(status)}`);
    });

  program
    .command("watch")
    .description("propose each save in the plugins folder, until Ctrl-C")
    .action(async () => (await import("../../shared/command-line/watch.ts")).runWatch(cli));
};
