import { hash } from "node:crypto";
import { RhoError } from "../errors.ts";

const PREFIX = "rho-secret-";
const PLACEHOLDERS = /rho-secret-([\w.-]{1,80}?)-[\da-f]{8}/g;
const MAX_PLACEHOLDER_CHARS = 100;

/** The same in every call, and safe in a URL and in a header. It holds nothing of the value. */
export const placeholderFor = (name: string): string => `${PREFIX}${name}-${hash("sha256", name).slice(0, 8)}`;

/** Text that only looks like a placeholder, as in documentation, has the wrong digest. */
const placeholdersIn = (text: string): RegExpExecArray[] =>
  [...text.matchAll(PLACEHOLDERS)].filter(([whole, name = ""]) => whole === placeholderFor(name));

/** Whether this span of the text lies inside a placeholder. */
export function isInPlaceholder(text: string, from: number, to: number): boolean {
  const start = Math.max(0, from - MAX_PLACEHOLDER_CHARS);
  const near = placeholdersIn(text.slice(start, to + MAX_PLACEHOLDER_CHARS));
  return near.some((found) => start + found.index <= from && to <= start + found.index + found[0].length);
}

function countPlaceholders(content: string | Uint8Array): Map<string, number> {
  const searchable =
    typeof content === "string" ? content : Buffer.from(content.buffer, content.byteOffset, content.byteLength);
  const counts = new Map<string, number>();
  if (!searchable.includes(PREFIX)) return counts;
  for (const [mark] of placeholdersIn(searchable.toString("latin1"))) counts.set(mark, (counts.get(mark) ?? 0) + 1);
  return counts;
}

/** A placeholder that `content` holds more often than what it replaces. `before` is called only if it holds any. */
export function findNewPlaceholder(
  content: string | Uint8Array,
  before: () => string | Uint8Array = () => "",
): string | undefined {
  const counts = countPlaceholders(content);
  if (counts.size === 0) return undefined;
  const earlier = countPlaceholders(before());
  return [...counts].find(([mark, count]) => count > (earlier.get(mark) ?? 0))?.[0];
}

/** Refuses text that is about to be used as if it were the real thing. `subject` starts a sentence: "The command". */
export function requireNoPlaceholder(
  subject: string,
  content: string | Uint8Array,
  remedy: string,
  before?: () => string | Uint8Array,
): void {
  const mark = findNewPlaceholder(content, before);
  if (!mark) return;
  throw new RhoError("denied", {
    problem: `${subject} holds ${mark}, a placeholder that rho shows for a secret, and the real text would be lost.`,
    remedy,
  });
}

/** For a command of the agent's shell. */
export const requireRealCommand = (command: string): void =>
  requireNoPlaceholder(
    "The command",
    command,
    'Have the command read the value from where it is kept, as in `. ./.env; curl -u "$API_KEY" ...`.',
  );

/** For the input of a tool that runs elsewhere, where rho can't see what it writes. */
export const requireRealInput = (input: unknown): void =>
  requireNoPlaceholder("The input", JSON.stringify(input) ?? "", "Leave that part out, or ask the user to do this.");
