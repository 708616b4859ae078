// `call.secretValue`: a plugin gets a secret itself, for a protocol that must compute with it.
import { denied } from "../../../base/errors.ts";
import { placeholderFor } from "../../../base/secrets/placeholders.ts";
import { type EffectKind, requireListed } from "../kind.ts";
import { LIST, type Permission, parseNames } from "../permission.ts";
import { text } from "../schema.ts";
import { missingSecret, SECRET_NAME } from "./secrets.ts";

const OPERATIONS = {
  /** Replies with the value. */
  secretValue: { fields: { name: text } },
};

const describe = (name: string): string => `read the value of the secret ${name}`;

const permission: Permission = {
  ...LIST,
  traits: ["isolated"],
  sample: '["DB_PASSWORD"]',
  neededBy: /^call\.secretValue$/,
  parse: (given, reportProblem) => parseNames(given, reportProblem, SECRET_NAME, "must be a name like DB_PASSWORD"),
  describe: ({ value }) => describe(value),
  findRisks: () => ({ "sends data out": "it can send the value to any of its hosts, or return it in disguise" }),
};

// Boundary: host -> plugin. Only the live handler gives a value, and only an approved build runs with that.
export const secretValues: EffectKind<typeof OPERATIONS, { secretValues: string[] }, object, string, string> = {
  operations: OPERATIONS,
  performer: "host",
  permissions: { secretValues: permission },
  exampleFields: {},
  guard:
    (call, handler) =>
    async ({ name }, context) => {
      requireListed(call, "secretValues", name, describe(name));
      return { value: await handler(name, context) };
    },
  live: (run) => async (name) => {
    const value = run.secrets.get(name);
    if (value === undefined) throw missingSecret(name);
    return value;
  },
  example: () => async (name) => placeholderFor(name),
  trial: () => async (name) => {
    throw denied(
      `No trial may ${describe(name)}, not even a live one.`,
      "Propose the plugin, and call it once approved.",
    );
  },
  record: (handler) => handler,
  // What the call computed from the value, such as a signature, can't be computed again without it.
  replay: (playback) => async (name) => {
    throw playback.cannotReplay(describe(name));
  },
};
