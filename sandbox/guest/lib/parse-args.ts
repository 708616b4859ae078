import type { ParseArgsConfig } from "node:util";
import { parseArgs as ported } from "@pkgjs/parseargs";

/** The package lacks `allowNegative`, so each `--no-NAME` is parsed as a separate option, then merged into NAME. */
export function parseArgs(config: ParseArgsConfig = {}): object {
  const { options = {}, allowNegative } = config;
  if (!allowNegative) return ported(config);
  const flags = Object.keys(options).filter((name) => options[name]?.type === "boolean");
  const negatives = Object.fromEntries(flags.map((name) => [`no-${name}`, { type: "boolean" as const }]));
  const { tokens, ...parsed } = ported({ ...config, options: { ...options, ...negatives }, tokens: true });
  const values: Record<string, unknown> = parsed.values;
  const named = tokens.filter((token) => token.kind === "option");
  for (const name of flags) {
    const uses = named.filter((token) => token.name === name || token.name === `no-${name}`);
    const given = uses.map((token) => token.name === name);
    if (given.length > 0) values[name] = options[name]?.multiple ? given : given.at(-1);
    delete values[`no-${name}`];
    for (const token of uses) token.name = name;
  }
  return config.tokens ? { ...parsed, tokens } : parsed;
}
