import { isObject } from "../../base/json.ts";
import { parseGuestJson } from "../json.ts";
import type { Effect } from "./requests.ts";

type Test = (value: unknown) => boolean;

const text: Test = (value) => typeof value === "string";
const flag: Test = (value) => typeof value === "boolean";
const count: Test = (value) => Number.isSafeInteger(value) && Number(value) >= 0;
const texts: Test = (value) => Array.isArray(value) && value.every(text);
const oneOf =
  (...choices: unknown[]): Test =>
  (value) =>
    choices.includes(value);

const FIELDS: { [Op in Effect["op"]]: Record<Exclude<keyof Extract<Effect, { op: Op }>, "op">, Test> } = {
  "fs.read": { path: text, text: flag },
  "fs.write": { path: text, append: flag, exclusive: flag },
  "fs.stat": { path: text, follow: flag },
  "fs.list": { path: text },
  "fs.mkdir": { path: text, recursive: flag },
  "fs.remove": { path: text, as: oneOf("unlink", "rmdir", "rm"), recursive: flag, force: flag },
  "fs.rename": { path: text, to: text },
  "fs.realpath": { path: text },
  "net.fetch": {
    url: text,
    method: text,
    headers: (value) => Array.isArray(value) && value.every((pair) => texts(pair) && pair.length === 2),
    redirect: oneOf("follow", "manual", "error"),
  },
  "net.read": { body: count },
  "net.close": { body: count },
  "storage.get": { key: text },
  "storage.set": { key: text },
  "storage.delete": { key: text },
  "storage.list": { prefix: text },
  "storage.entries": { prefix: text },
  exec: { program: text, args: texts, cwd: (value) => value === undefined || text(value) },
  tool: { name: text, input: (value) => value !== undefined },
  secret: { name: text },
  random: { bytes: (value) => count(value) && Number(value) <= 65_536 },
};

// Boundary: plugin -> host. The result has the listed fields, of the listed types, and no others.
export function parseEffect(json: string): Effect {
  const untrusted = parseGuestJson(json);
  const op = isObject(untrusted) ? untrusted.op : undefined;
  if (!isObject(untrusted) || typeof op !== "string" || !Object.hasOwn(FIELDS, op)) {
    throw new TypeError("The host has no such effect.");
  }
  const effect: Record<string, unknown> = { op };
  for (const [field, test] of Object.entries(FIELDS[op as Effect["op"]])) {
    if (!test(untrusted[field])) throw new TypeError(`The "${field}" of ${op} has the wrong type.`);
    effect[field] = untrusted[field];
  }
  return effect as Effect;
}
