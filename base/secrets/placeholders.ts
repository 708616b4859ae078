import { hash } from "node:crypto";
import { denied } from "../errors.ts";

const PREFIX = "rho-secret-";
const PLACEHOLDERS = /rho-secret-([\w.-]{1,80}?)-[\da-f]{8}/g;
const MAX_PLACEHOLDER_CHARS = 100;

/** Returns the text that is shown in place of a secret. It depends only on the name, and is safe in URLs. */
export const placeholderFor = (name: string): string => `${PREFIX}${name}-${hash("sha256", name).slice(0, 8)}`;

/** Skips text that only looks like a placeholder, as in documentation, since its digest is wrong. */
const findPlaceholders = (text: string): RegExpExecArray[] =>
  [...text.matchAll(PLACEHOLDERS)].filter(([whole, name = ""]) => whole === placeholderFor(name));

/** Whether this span of the text lies inside a placeholder. */
export function isInPlaceholder(text: string, from: number, to: number): boolean {
  const start = Math.max(0, from - MAX_PLACEHOLDER_CHARS);
  const near = findPlaceholders(text.slice(start, to + MAX_PLACEHOLDER_CHARS));
  return near.some((found) => start + found.index <= from && to <= start + found.index + found[0].length);
}

function countPlaceholders(content: string | Uint8Array): Map<string, number> {
  const searchable =
    typeof content === "string" ? content : Buffer.from(content.buffer, content.byteOffset, content.byteLength);
  const counts = new Map<string, number>();
  if (!searchable.includes(PREFIX)) return counts;
  for (const [placeholder] of findPlaceholders(searchable.toString("latin1")))
    counts.set(placeholder, (counts.get(placeholder) ?? 0) + 1);
  return counts;
}

/** Finds a placeholder that occurs more often in `content` than in `before()`, the old content, which is read lazily. */
export function findNewPlaceholder(
  content: string | Uint8Array,
  before: () => string | Uint8Array = () => "",
): string | undefined {
  const counts = countPlaceholders(content);
  if (counts.size === 0) return undefined;
  const earlier = countPlaceholders(before());
  return [...counts].find(([placeholder, count]) => count > (earlier.get(placeholder) ?? 0))?.[0];
}

/** Refuses a new placeholder, which would be saved or sent as if it were the secret. `subject` is like "The path". */
export function requireNoPlaceholder(
  subject: string,
  content: string | Uint8Array,
  remedy: string,
  before?: () => string | Uint8Array,
): void {
  const placeholder = findNewPlaceholder(content, before);
  if (!placeholder) return;
  const problem = `${subject} holds ${placeholder}, a placeholder that rho shows for a secret, and the real text would be lost.`;
  throw denied(problem, remedy);
}

export const requireRealCommand = (command: string): void =>
  requireNoPlaceholder(
    "The command",
    command,
    'Have the command read the value from where it is kept, as in `. ./.env; curl -u "$API_KEY" ...`.',
  );

/** Refuses a placeholder in the input of a tool that runs outside rho, where rho can't see what it writes. */
export const requireRealInput = (input: unknown): void =>
  requireNoPlaceholder("The input", JSON.stringify(input) ?? "", "Leave that part out, or ask the user to do this.");
