import { statSync } from "node:fs";
import { basename, relative } from "node:path";
import { Minimatch } from "minimatch";
import { formatBytes } from "../../base/bytes.ts";
import { denied, RhoError } from "../../base/errors.ts";
import type { Call } from "../../kernel/capability.ts";
import { globFault } from "../../sandbox/effects/files/globs.ts";
import { Lines } from "./lines.ts";
import { withNotes } from "./read.ts";
import { ripgrep } from "./ripgrep.ts";
import { MAX_SHOWN_CHARS, surrounding } from "./view.ts";
import { MAX_FILE_BYTES, type Workspace } from "./workspace.ts";

const MATCH_CHARS = 500;
const LEFT_OUT = "Ignored files are searched only if path names them or their folder";

export interface FindInput {
  pattern: string;
  path: string;
  limit: number;
}

export interface GrepInput extends FindInput {
  glob?: string;
  ignore_case?: boolean;
  literal?: boolean;
  context: number;
}

/** Where to search, and which of the files there count. */
interface Scope {
  args: string[];
  has(real: string): boolean;
}

// The glob is not handed to ripgrep, where it would overrule .gitignore.
function scopeOf(workspace: Workspace, path: string, given: string | undefined): Scope {
  const { root, rules } = workspace;
  const top = rules.toRead(path || "."); // Some models fill in every field, with "" for none.
  const stats = statSync(top);
  if (!stats.isFile() && !stats.isDirectory()) throw denied(`${path} is not a regular file.`);
  const glob = (given?.startsWith(`${root}/`) ? given.slice(root.length + 1) : given || "*").replace(/^\.\//, "");
  const fault = globFault(glob);
  if (fault) throw new RhoError("invalid_input", { problem: `The glob ${JSON.stringify(given)} ${fault}.` });
  const options = { dot: true, matchBase: true, noext: true, nonegate: true, nocomment: true };
  const matcher = new Minimatch(glob.normalize("NFC"), options);
  const name = basename(glob);
  // A file type only narrows, and saves searching files that can't count.
  const narrowing = /^\*[\w.-]+$/.test(name) ? [`--type-add=wanted:${name}`, "--type=wanted"] : [];
  return {
    args: [...narrowing, "--", top],
    has: (real) =>
      !rules.isHidden(real) && [top, root].some((from) => matcher.match(relative(from, real).normalize("NFC"))),
  };
}

export function find(workspace: Workspace, { pattern, path, limit }: FindInput, call: Call): Promise<string> {
  return workspace.onDisk(path, call, async () => {
    const { args, has } = scopeOf(workspace, path, pattern);
    workspace.readers.of(call).looks();
    const rows: string[] = [];
    for await (const [, real = ""] of ripgrep(workspace.root, ["--files", ...args], /^([^\0]*)\0/, call.signal)) {
      if (!has(real)) continue;
      if (rows.length === limit) return withNotes(rows, "There are more. Narrow the search, or raise limit.");
      rows.push(workspace.nameOf(real));
    }
    return withNotes(rows, rows.length === 0 && `No file matches. ${LEFT_OUT}.`);
  });
}

/** A path and a line's number. ripgrep's remarks on binary files come between records, and hold no NUL. */
const MATCH = /^(?:[^\0\n]*: [^\0\n]*binary file[^\0\n]*\n)*([^\0]*)\0(\d+):[^\n]*\n/;

export function grep(workspace: Workspace, input: GrepInput, call: Call): Promise<string> {
  const { pattern, path, glob, ignore_case, literal, context, limit } = input;
  if (pattern.includes("\0")) throw new RhoError("invalid_input", { problem: "The pattern can't hold a NUL." });
  return workspace.onDisk(path, call, async () => {
    const { args, has } = scopeOf(workspace, path, glob);
    const reader = workspace.readers.of(call);
    reader.looks();
    const flags = [
      ...["--line-number", "--with-filename", "--no-heading", "--crlf", "--max-columns=1"],
      ...[`--max-filesize=${MAX_FILE_BYTES}`, `--max-count=${limit + 1}`, `--regexp=${pattern}`],
      ...(ignore_case ? ["--ignore-case"] : []),
      ...(literal ? ["--fixed-strings"] : []),
    ];
    const found = new Map<string, Set<number>>();
    let count = 0;
    for await (const [, real = "", number] of ripgrep(workspace.root, [...flags, ...args], MATCH, call.signal)) {
      if (!found.has(real) && !(has(real) && workspace.rules.mayRead(real))) continue;
      if (++count > limit) break;
      found.set(real, (found.get(real) ?? new Set<number>()).add(Number(number)));
    }

    // ripgrep only says where. The lines are read as `read` does, so they pass the same guards and get anchors.
    const rows: string[] = [];
    let chars = MAX_SHOWN_CHARS;
    let hasMore = count > limit;
    for (const [real, matches] of found) {
      const name = workspace.nameOf(real);
      const bytes = await workspace.bytes(real).catch(() => undefined);
      const lines = bytes && new Lines(bytes);
      if (!lines || lines.isBinary || (lines.count > 1 && lines.endOf(1) === "\r")) {
        rows.push(`${name}: matches, but its lines can't be shown here`);
        continue;
      }
      const spans = [...matches].map((number): [number, number] => [number, number]);
      const numbers = [...surrounding(lines, spans, context)];
      const prefix = (number: number): string => name + (matches.has(number) ? ":" : "-");
      const shown = workspace.view(real, lines, call).show(numbers, { chars, lineChars: MATCH_CHARS, prefix });
      if (bytes) reader.sawPart(real, bytes);
      rows.push(...shown);
      chars -= shown.join("\n").length + 1;
      if (shown.length === numbers.length && chars > 0) continue;
      hasMore = true;
      break;
    }
    return withNotes(
      rows,
      rows.length === 0 && `No line matches. ${LEFT_OUT}; files of keys or over ${formatBytes(MAX_FILE_BYTES)}, never.`,
      hasMore && "There are more matches. Narrow the search.",
    );
  });
}
