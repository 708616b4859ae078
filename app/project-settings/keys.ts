import { closest } from "fastest-levenshtein";
import { THINKING_LEVELS, type Thinking } from "../../agent/options.ts";
import { isObject } from "../../base/json.ts";
import { mismatches } from "../../base/validate.ts";
import { unusable } from "../../capabilities/files/document.ts";

const MAX_COMMANDS = 20;
const MAX_WARNINGS = 20;

export interface ServerFields {
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  url?: string;
  headers?: Record<string, string>;
}

/** The front matter of RHO.md. */
export interface Fields {
  model?: string;
  thinking?: Thinking;
  memories?: boolean;
  compact_threshold?: number;
  validation_commands?: string[];
  post_tools_hooks?: {
    name?: string;
    command: string;
    timeout?: number;
    inject_on_failure?: boolean;
    trigger_tools?: string[];
  }[];
  budget_tokens?: number;
  budget_usd?: number;
  daily_tokens?: number;
  daily_usd?: number;
  mcp_servers?: Record<string, ServerFields>;
}

interface Shape {
  type?: string;
  properties?: Record<string, Shape>;
  items?: Shape;
  additionalProperties?: Shape;
  [keyword: string]: unknown;
}

const text = { type: "string", minLength: 1, maxLength: 4000 };
const words = { type: "array", items: { type: "string" } };
const named = { type: "object", additionalProperties: { type: "string" } };
const flag = { type: "boolean" };
const [tokens, dollars] = [
  { type: "integer", minimum: 0 },
  { type: "number", minimum: 0 },
];

const HOOK: Shape = {
  type: "object",
  required: ["command"],
  properties: {
    name: { ...text, maxLength: 100 },
    command: text,
    timeout: { type: "number", exclusiveMinimum: 0, maximum: 3600 },
    inject_on_failure: flag,
    trigger_tools: words,
  },
};

const SERVER: Shape = {
  type: "object",
  properties: { command: text, args: words, env: named, url: text, headers: named },
};

const SHAPE: Shape & { properties: Record<keyof Fields, Shape> } = {
  type: "object",
  properties: {
    model: { ...text, maxLength: 200 },
    thinking: { enum: THINKING_LEVELS },
    memories: flag,
    compact_threshold: { type: "number", exclusiveMinimum: 0, maximum: 1 },
    validation_commands: { type: "array", items: text, maxItems: MAX_COMMANDS },
    post_tools_hooks: { type: "array", items: HOOK, maxItems: MAX_COMMANDS },
    budget_tokens: tokens,
    budget_usd: dollars,
    daily_tokens: tokens,
    daily_usd: dollars,
    mcp_servers: { type: "object", additionalProperties: SERVER, maxProperties: MAX_COMMANDS },
  },
};

/** What a project might try to set, and only the user can. */
const USERS_OWN = /^(baseurl|endpoint|apikey|approve|policy|unconfined|capabilities|runtimes?|routes|(allowed)?hosts)$/;

function unknownKey(key: string, where: string, known: string[]): string {
  const shown = JSON.stringify(where + key.slice(0, 60));
  const plain = key.slice(0, 60).toLowerCase();
  if (!where && USERS_OWN.test(plain.replace(/[_-]/g, ""))) return `${shown} is ignored: only you can set that.`;
  return `${shown} is not a setting, and is ignored. The nearest is "${closest(plain, known)}".`;
}

/** Drops keys that are unknown or have no value, and takes one text for a list of one. */
function tidy(value: unknown, shape: Shape | undefined, where: string, warnings: string[]): unknown {
  if (shape?.items?.type === "string" && typeof value === "string") return [value];
  if (shape?.items && Array.isArray(value)) return value.map((item) => tidy(item, shape.items, where, warnings));
  if (shape?.type !== "object" || !isObject(value)) return value;
  const { properties } = shape;
  const entries = Object.entries(value).flatMap(([key, field]) => {
    if (properties && !Object.hasOwn(properties, key)) {
      if (warnings.length < MAX_WARNINGS) warnings.push(unknownKey(key, where, Object.keys(properties)));
      return [];
    }
    const inner = properties?.[key] ?? shape.additionalProperties;
    return field === null ? [] : [[key, tidy(field, inner, `${where}${key}.`, warnings)]];
  });
  return Object.fromEntries(entries);
}

/** A value of the wrong kind is an error: to go on without it could drop a limit or a check. */
export function parseFields(untrusted: Record<string, unknown>, file: string): { fields: Fields; warnings: string[] } {
  const warnings: string[] = [];
  const tidied = tidy(untrusted, SHAPE, "", warnings);
  const faults = mismatches(SHAPE, tidied, "its front matter");
  const fields = tidied as Fields;
  for (const [name, { command, url }] of Object.entries((faults.length === 0 && fields.mcp_servers) || {})) {
    if (!command === !url) faults.push(`"mcp_servers.${name}" needs either a command or a url`);
  }
  if (faults.length > 0) throw unusable(file, faults.join("; "), "Fix its front matter.");
  return { fields, warnings: warnings.map((warning) => `${file}: ${warning}`) };
}
