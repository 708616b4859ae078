import { InvalidArgumentError } from "commander";
import type { Models } from "../../../app/models/models.ts";
import { cancelled } from "../../../base/abort.ts";
import { readSecret, wholeNumber } from "../../shared/command-line/arguments.ts";
import { type Cli, usage } from "../../shared/command-line/cli.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { bold, cyan, green, lines, next, t } from "../../shared/text.ts";

const DEFAULT_DAYS = 7;

const PROVIDER_HINT =
  "chatgpt for a ChatGPT subscription, or anthropic, openai, google, xai or another provider for an API key";

function parseDays(text: string): number {
  if (wholeNumber(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give at least 1.");
}

async function askProvider({ canAsk, terminal, signal }: Cli): Promise<string> {
  if (!canAsk) throw usage("`rho login` needs a provider.", `Name ${PROVIDER_HINT}.`);
  const preface = lines(`Name ${PROVIDER_HINT}.`, "With a Claude subscription, name claude.");
  const answer = await terminal.question("Provider: ", { preface, signal });
  if (!answer?.trim()) throw cancelled("Nothing was changed.");
  return answer;
}

function signIn(models: Models, { canAsk, terminal, signal }: Cli): Promise<void> {
  const question = "If the browser is on another machine, paste the address that it ends at: ";
  return models.signIn(
    {
      show: (url) => terminal.warn(lines("Open this address in a browser, and sign in:", cyan(url))),
      pasted: async (stop) => (canAsk ? terminal.question(question, { signal: stop }) : undefined),
    },
    signal,
  );
}

async function storeKey(models: Models, provider: string, cli: Cli): Promise<void> {
  const key = await readSecret(cli, `API key for ${provider}`);
  const before = await models.setKey(provider, key);
  if (before) cli.notice(`The stored key is not used for as long as there is one from ${before}.`);
}

export const modelCommands: Commands = (program, cli) => {
  program
    .command("models")
    .description("list the models that have a key, or search the whole catalog")
    .argument("[words...]", "parts of a name")
    .option("--all", "those without a key too")
    .action(async (words: string[], { all }: { all?: boolean }) => {
      const list = await (await cli.service()).models.list({ all, search: words.join(" ") });
      const { modelsView } = await import("../views/models.ts");
      cli.show(list, () => modelsView(list, words.length > 0));
    });

  program
    .command("login")
    .description("store a provider's API key, from the terminal or stdin, or sign in with ChatGPT")
    .argument("[provider]", "chatgpt, anthropic, openai, google, xai, ...")
    .action(async (given: string | undefined) => {
      const { models } = await cli.service();
      const provider = await models.resolveProvider(given ?? (await askProvider(cli)));
      const isSignIn = provider === "chatgpt";
      await (isSignIn ? signIn(models, cli) : storeKey(models, provider, cli));
      cli.show(await models.logins(), () =>
        lines(
          t`${green("✓")} ${isSignIn ? "Signed in with ChatGPT." : t`Stored the key for ${bold(provider)}. It has not been tried.`}`,
          next(`rho models ${isSignIn ? "openai" : provider}/`, "lists the names for --model."),
        ),
      );
    });

  program
    .command("logout [provider]")
    .description("forget a stored key or sign-in")
    .action(async (given: string | undefined) => {
      const { models } = await cli.service();
      const provider = bold(await models.logout(given));
      const done = t`${green("✓")} Forgot ${provider}. Only the provider can revoke what was stored.`;
      cli.show(await models.logins(), () => done);
    });

  program
    .command("usage")
    .description("show what models have cost, by day and model, in all projects")
    .option("--days <n>", `how many days, today among them (default: ${DEFAULT_DAYS})`, parseDays)
    .action(async ({ days = DEFAULT_DAYS }: { days?: number }) => {
      const report = await (await cli.service()).models.usage(days);
      const { usageView } = await import("../views/models.ts");
      cli.show(report, () => usageView(report, days));
    });
};
