// Parses the front matter of RHO.md.
import { closest } from "fastest-levenshtein";
import * as Type from "typebox/type";
import { THINKING_LEVELS } from "../../agent/options.ts";
import { isObject } from "../../base/json.ts";
import { dictionary, optionalFields } from "../../base/schema.ts";
import { listMismatches } from "../../base/validate.ts";
import { unusable } from "../../capabilities/files/document.ts";

const MAX_COMMANDS = 20;
const MAX_WARNINGS = 20;

const text = Type.String({ minLength: 1, maxLength: 4000 });
const words = Type.Array(Type.String());
const named = dictionary(Type.String());

const HOOK = Type.Object({
  name: Type.Optional(Type.String({ minLength: 1, maxLength: 100 })),
  command: text,
  timeout: Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: 3600 })),
  inject_on_failure: Type.Optional(Type.Boolean()),
  trigger_tools: Type.Optional(words),
});

const SERVER = optionalFields({ command: text, args: words, env: named, url: text, headers: named });

const FIELDS = optionalFields({
  model: Type.String({ minLength: 1, maxLength: 200 }),
  thinking: Type.Enum(THINKING_LEVELS),
  memories: Type.Boolean(),
  compact_threshold: Type.Number({ exclusiveMinimum: 0, maximum: 1 }),
  validation_commands: Type.Array(text, { maxItems: MAX_COMMANDS }),
  post_tools_hooks: Type.Array(HOOK, { maxItems: MAX_COMMANDS }),
  budget_tokens: Type.Integer({ minimum: 0 }),
  budget_usd: Type.Number({ minimum: 0 }),
  daily_tokens: Type.Integer({ minimum: 0 }),
  daily_usd: Type.Number({ minimum: 0 }),
  mcp_servers: { ...dictionary(SERVER), maxProperties: MAX_COMMANDS },
});

export type Fields = Type.Static<typeof FIELDS>;
export type ServerFields = Type.Static<typeof SERVER>;

/** The keywords of a schema that `tidy` reads. */
type Shape = { type?: string; properties?: Record<string, Shape>; items?: Shape; additionalProperties?: Shape };

/** Settings that a project might try to set, but that only the user can. */
const USER_ONLY_KEYS =
  /^(baseurl|endpoint|apikey|approve|policy|unconfined|capabilities|runtimes?|routes|(allowed)?hosts)$/;

function describeUnknownKey(key: string, where: string, known: string[]): string {
  const shown = JSON.stringify(where + key.slice(0, 60));
  const plain = key.slice(0, 60).toLowerCase();
  if (!where && USER_ONLY_KEYS.test(plain.replace(/[_-]/g, ""))) return `${shown} is ignored: only you can set that.`;
  return `${shown} is not a setting, and is ignored. The nearest is "${closest(plain, known)}".`;
}

/** Drops keys that are unknown or null, and wraps a lone string where a list of strings is expected. */
function tidy(value: unknown, shape: Shape | undefined, where: string, warnings: string[]): unknown {
  if (shape?.items?.type === "string" && typeof value === "string") return [value];
  if (shape?.items && Array.isArray(value)) return value.map((item) => tidy(item, shape.items, where, warnings));
  if (shape?.type !== "object" || !isObject(value)) return value;
  const { properties } = shape;
  const entries = Object.entries(value).flatMap(([key, field]) => {
    if (properties && !Object.hasOwn(properties, key)) {
      if (warnings.length < MAX_WARNINGS) warnings.push(describeUnknownKey(key, where, Object.keys(properties)));
      return [];
    }
    const inner = properties?.[key] ?? shape.additionalProperties;
    return field === null ? [] : [[key, tidy(field, inner, `${where}${key}.`, warnings)]];
  });
  return Object.fromEntries(entries);
}

/** Warns of an unknown key. Throws for a value of the wrong type, since ignoring it could drop a limit or a check. */
export function parseFields(untrusted: Record<string, unknown>, file: string): { fields: Fields; warnings: string[] } {
  const warnings: string[] = [];
  const tidied = tidy(untrusted, FIELDS as Shape, "", warnings);
  const problems = listMismatches(FIELDS, tidied, "its front matter");
  const fields = tidied as Fields;
  for (const [name, { command, url }] of Object.entries((problems.length === 0 && fields.mcp_servers) || {})) {
    if (!command === !url) problems.push(`"mcp_servers.${name}" needs either a command or a url`);
  }
  if (problems.length > 0) throw unusable(file, problems.join("; "), "Fix its front matter.");
  return { fields, warnings: warnings.map((warning) => `${file}: ${warning}`) };
}
