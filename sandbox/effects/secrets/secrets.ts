// `call.secret`: a plugin gets a placeholder. Only http/network.ts swaps that for the secret.
import { RhoError } from "../../../base/errors.ts";
import { dictionary } from "../../../base/schema.ts";
import { placeholderFor } from "../../../base/secrets/placeholders.ts";
import { type Handler, undeclared } from "../handler.ts";
import { isNarrow, parseNetEntries } from "../http/entries.ts";
import { allowsEndpoint, coversEndpoint, formatEndpoint, parseHostEntry, toEndpoint } from "../http/hosts.ts";
import { listObservedRequests } from "../http/permission.ts";
import { findSecretRisks } from "../http/risks.ts";
import type { EffectKind } from "../kind.ts";
import { LIST, type Permission, parseNames, type ReportProblem, sortUnique } from "../permission.ts";
import { text } from "../schema.ts";

export const SECRET_NAME = /^[A-Za-z_][A-Za-z0-9_]{0,63}$/;

const OPERATIONS = {
  /** Replies with the placeholder. */
  secret: { fields: { name: text } },
};

type Secrets = Record<string, string[]>;

function parseHost(entry: string, net: string[], reportProblem: ReportProblem): string {
  const [parsed] = parseNetEntries([entry]);
  if (!parsed) reportProblem(entry, 'must be a host, like "api.github.com", "*.example.com" or "127.0.0.1:8080"');
  else if (isNarrow(parsed))
    reportProblem(entry, `is a secret's host, so write "${formatEndpoint(parsed)}": net limits its methods and paths`);
  else if (!parseNetEntries(net).some((listed) => coversEndpoint(listed, parsed)))
    reportProblem(entry, "is a secret's host, so list it in net too");
  return parsed ? formatEndpoint(parsed) : entry;
}

function hostCovers(wide: string, narrow: string): boolean {
  const endpoint = parseHostEntry(narrow);
  return endpoint !== undefined && allowsEndpoint([wide], endpoint);
}

/** Returns the narrowest entry for each of these origins that `entries` allow. */
const findSmallestHosts = (entries: string[], origins: string[]): string[] =>
  origins.flatMap((origin) => {
    const url = new URL(origin);
    const { host, port } = toEndpoint(url);
    if (!allowsEndpoint(entries, { host, port })) return [];
    return formatEndpoint(!url.port && allowsEndpoint(entries, { host }) ? { host } : { host, port });
  });

const permission: Permission<Secrets, { value: string; host: string }> = {
  traits: ["external", "isolated"],
  none: {},
  schema: dictionary(LIST.schema),
  sample: '{ API_TOKEN: ["api.example.com"] }',
  neededBy: /^call\.secret$/,
  parse(given, reportProblem, { net }: { net: string[] }) {
    const names = parseNames(Object.keys(given), reportProblem, SECRET_NAME, "must be a name like API_TOKEN");
    const parseHosts = (hosts: string[] = []): string[] =>
      sortUnique(hosts.map((host) => parseHost(host, net, reportProblem)));
    return Object.fromEntries(names.map((name) => [name, parseHosts(given[name])]));
  },
  listGrants: (declared) =>
    Object.entries(declared).flatMap(([value, hosts]) => hosts.map((host) => ({ value, host }))),
  covers: (held, wanted) => held.value === wanted.value && hostCovers(held.host, wanted.host),
  describe: ({ value, host }) => `send the secret ${value} to ${host}`,
  findRisks: ({ host }, context) => findSecretRisks(host, context),
  split(declared, names, observer) {
    const { used = [], unused = [] } = Object.groupBy(Object.entries(declared), ([name]) =>
      names.has(name) ? "used" : "unused",
    );
    const origins = listObservedRequests(observer).map(({ origin }) => origin);
    const smallest = used.map(([name, hosts]) => [name, sortUnique(findSmallestHosts(hosts, origins))]);
    return {
      used: Object.fromEntries(used),
      unused: Object.fromEntries(unused),
      smallest: Object.fromEntries(smallest),
    };
  },
};

export const missingSecret = (name: string): RhoError =>
  new RhoError("secret_missing", {
    problem: `The secret ${name} is not set for this project.`,
    remedy: `A person sets it with \`rho secret set ${name}\`.`,
  });

const placeholder: Handler<string, string> = async (name) => placeholderFor(name);

export const secrets: EffectKind<typeof OPERATIONS, { secrets: Secrets }, object, string, string> = {
  operations: OPERATIONS,
  performer: "host",
  permissions: { secrets: permission },
  exampleFields: {},
  guard({ plugin, observer }, handler) {
    return async ({ name }, context) => {
      if (!Object.hasOwn(plugin.permissions.secrets, name))
        throw undeclared(plugin.name, `use the secret ${name}`, `${name}: ["the.host"]`, "secrets");
      observer?.used("secrets").add(name);
      return { value: await handler(name, context) };
    };
  },
  live: (run) => async (name) => {
    if (run.secrets.has(name)) return placeholderFor(name);
    throw missingSecret(name);
  },
  example: () => placeholder,
  trial: (_run, ifAllowed) => ifAllowed((name) => `use the secret ${name}`),
  record: (handler) => handler,
  replay: () => placeholder,
};
