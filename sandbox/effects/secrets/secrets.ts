// `call.secret`: a plugin gets a placeholder. Only http/network.ts swaps that for the secret.
import { RhoError } from "../../../base/errors.ts";
import { dictionary } from "../../../base/schema.ts";
import { placeholderFor } from "../../../base/secrets/placeholders.ts";
import { type Handler, undeclared } from "../handler.ts";
import { allowsEndpoint, parseHostEntry } from "../http/hosts.ts";
import { findSmallestHosts, hostCovers, parseHosts } from "../http/permission.ts";
import { findSecretRisks } from "../http/risks.ts";
import type { EffectKind } from "../kind.ts";
import { LIST, type Permission, parseNames, sortUnique } from "../permission.ts";
import { text } from "../schema.ts";

export const SECRET_NAME = /^[A-Za-z_][A-Za-z0-9_]{0,63}$/;

const OPERATIONS = {
  /** Replies with the placeholder. */
  secret: { fields: { name: text } },
};

type Secrets = Record<string, string[]>;

const permission: Permission<Secrets, { value: string; host: string }> = {
  traits: ["external", "isolated"],
  none: {},
  schema: dictionary(LIST.schema),
  sample: '{ API_TOKEN: ["api.example.com"] }',
  neededBy: /^call\.secret$/,
  parse(given, reportProblem, { net }: { net: string[] }) {
    const names = parseNames(Object.keys(given), reportProblem, SECRET_NAME, "must be a name like API_TOKEN");
    for (const entry of Object.values(given).flat()) {
      const endpoint = parseHostEntry(entry);
      if (endpoint && !allowsEndpoint(net, endpoint)) reportProblem(entry, "is a secret's host, so list it in net too");
    }
    return Object.fromEntries(names.map((name) => [name, parseHosts(given[name] ?? [], reportProblem)]));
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
    const smallest = used.map(([name, hosts]) => [name, sortUnique(findSmallestHosts(hosts, observer.used("net")))]);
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
