import { dollars, type ModelList, type UsageReport } from "../../../app/models/models.ts";
import { count } from "../../../base/text.ts";
import {
  bold,
  dim,
  green,
  lines,
  next,
  type Part,
  paragraphs,
  type Text,
  t,
  table,
  yellow,
} from "../../shared/text.ts";
import { dateTime } from "../../shared/words.ts";

const KINDS = ["input", "output", "cacheRead", "cacheWrite"] as const;

const compact = (tokens: number): string =>
  tokens.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

export function modelsView({ default: defaultModel, models }: ModelList, isSearch: boolean): Text {
  if (models.length === 0 && isSearch) return lines("No model has such a name.", next("rho models --all"));
  if (models.length === 0) {
    const purpose = "stores one, or signs in with ChatGPT. `rho models --all` lists the catalog.";
    return lines("No model has a key yet.", next("rho login", purpose));
  }
  const rows = models.map(({ name, contextWindow, price, thinking, pictures, ready, keyFrom }): Part[] => [
    name === defaultModel ? bold(name) : name,
    contextWindow ? compact(contextWindow) : "?",
    price ? `${+price.input.toFixed(4)} / ${+price.output.toFixed(4)}` : yellow("unknown"),
    [thinking && "thinking", pictures && "pictures"].filter(Boolean).join(", "),
    ready ? green(keyFrom ?? "needs none") : dim("none"),
  ]);
  return paragraphs(
    table([["model", "context", "$/M in / out", "has", "key"].map(dim), ...rows]),
    lines(defaultModel && t`With no --model, rho uses ${bold(defaultModel)}.`, next('rho --model NAME "PROMPT"')),
  );
}

function spendingView({ spending }: UsageReport, days: number): Part {
  if (spending.length === 0) return `No model was called ${days === 1 ? "today" : `in the last ${days} days`}.`;
  const rows = spending.map(({ day, model, subscription, requests, unpriced, tokens, usd }): Part[] => {
    const isPriced = unpriced < requests;
    const total = dollars(KINDS.reduce((sum, kind) => sum + usd[kind], 0));
    return [
      day,
      t`${model}${subscription && "*"}`,
      requests,
      ...KINDS.map(
        (kind) => t`${compact(tokens[kind])}${isPriced && tokens[kind] > 0 && dim(` ${dollars(usd[kind])}`)}`,
      ),
      isPriced ? t`${bold(total)}${unpriced > 0 && yellow(` and ${unpriced} with no price`)}` : yellow("no price"),
    ];
  });
  const headings = ["day", "model", "calls", "input", "output", "cache read", "cache write", "cost"];
  return lines(
    table([headings.map(dim), ...rows].map((row) => (days === 1 ? row.slice(1) : row))),
    spending.some(({ subscription }) => subscription) &&
      dim("* On a subscription: the dollars are what an API key would have paid."),
  );
}

function formatMinutes(minutes: number): string {
  if (minutes % 1440 === 0) return count(minutes / 1440, "day");
  return minutes % 60 === 0 ? count(minutes / 60, "hour") : count(minutes, "minute");
}

const windowsView = ({ windows }: UsageReport): Text =>
  table(
    windows.map(({ subscription, name, usedPercent, minutes, resetsAt, seenAt }) => [
      bold(subscription),
      minutes ? formatMinutes(minutes) : name,
      resetsAt !== null && resetsAt <= Date.now()
        ? `has reset since ${usedPercent}% were used`
        : `${usedPercent}% used${resetsAt === null ? "" : `, until ${dateTime(resetsAt)}`}`,
      dim(`as of ${dateTime(seenAt)}`),
    ]),
  );

export function usageView(report: UsageReport, days: number): Text {
  const { usd, tokens, limitUsd, limitTokens } = report.today;
  const ofUsd = limitUsd === null ? "" : ` of ${dollars(limitUsd)}`;
  const ofTokens = limitTokens === null ? "" : ` of ${limitTokens.toLocaleString("en")}`;
  return paragraphs(
    spendingView(report, days),
    lines(
      report.unsettled.map(
        (held) =>
          `${held.day}: ${dollars(held.usd)} and ${compact(held.tokens)} tokens also count, the most that ` +
          `${count(held.requests, "call")} to ${held.model} can cost, while still running or after being killed.`,
      ),
    ),
    windowsView(report),
    t`Today: ${bold(dollars(usd))}${ofUsd}, and ${tokens.toLocaleString("en")}${ofTokens} tokens.`,
  );
}
