// The tools `find` and `grep`.

import { statSync } from "node:fs";
import { basename, relative } from "node:path";
import { Minimatch } from "minimatch";
import { formatBytes } from "../../base/bytes.ts";
import { denied, invalidInput } from "../../base/errors.ts";
import type { Call } from "../../kernel/capability.ts";
import { findGlobProblem } from "../../sandbox/effects/files/globs.ts";
import { Lines, type Span } from "./lines.ts";
import { ripgrep } from "./ripgrep.ts";
import type { FindInput, GrepInput } from "./schemas.ts";
import { MAX_SHOWN_CHARS, surrounding, withNotes } from "./view.ts";
import { MAX_FILE_BYTES, type Workspace } from "./workspace.ts";

const MATCH_CHARS = 500;
const LEFT_OUT = "Ignored files are searched only if path names them or their folder";
const NEVER_SEARCHED = `Files of keys and files over ${formatBytes(MAX_FILE_BYTES)} are never searched`;

/** Where to search, and which of the files there count. */
interface Scope {
  args: string[];
  has(real: string): boolean;
}

// Matches the glob here, because ripgrep's `--glob` would bring back files that .gitignore excludes.
function resolveScope(workspace: Workspace, path: string, given: string | undefined): Scope {
  const { root, rules } = workspace;
  const top = rules.toRead(path || "."); // Some models fill in every field, with "" for none.
  const stats = statSync(top);
  if (!stats.isFile() && !stats.isDirectory()) throw denied(`${path} is not a regular file.`);
  const glob = (given?.startsWith(`${root}/`) ? given.slice(root.length + 1) : given || "*").replace(/^\.\//, "");
  const fault = findGlobProblem(glob);
  if (fault) throw invalidInput(`The glob ${JSON.stringify(given)} ${fault}.`);
  const options = { dot: true, matchBase: true, noext: true, nonegate: true, nocomment: true };
  const matcher = new Minimatch(glob.normalize("NFC"), options);
  const name = basename(glob);
  // For speed, a glob such as `*.ts` is also passed as a ripgrep file type, which does respect .gitignore.
  const narrowing = /^\*[\w.-]+$/.test(name) ? [`--type-add=wanted:${name}`, "--type=wanted"] : [];
  return {
    args: [...narrowing, "--", top],
    has: (real) =>
      !rules.isHidden(real) && [top, root].some((from) => matcher.match(relative(from, real).normalize("NFC"))),
  };
}

export function find(workspace: Workspace, { pattern, path, limit }: FindInput, call: Call): Promise<string> {
  return workspace.catchDiskErrors(path, call, async () => {
    const { args, has } = resolveScope(workspace, path, pattern);
    workspace.readers.get(call).startsLooking();
    const rows: string[] = [];
    for await (const [, real = ""] of ripgrep(workspace.root, ["--files", ...args], /^([^\0]*)\0/, call.signal)) {
      if (!has(real)) continue;
      if (rows.length === limit) return withNotes(rows, "There are more. Narrow the search, or raise limit.");
      rows.push(workspace.displayPath(real));
    }
    return withNotes(rows, rows.length === 0 && `No file matches. ${LEFT_OUT}.`);
  });
}

/** Matches a path and a line number. It skips ripgrep's remarks on binary files, which come between records. */
const MATCH = /^(?:[^\0\n]*: [^\0\n]*binary file[^\0\n]*\n)*([^\0]*)\0(\d+):[^\n]*\n/;

export function grep(workspace: Workspace, input: GrepInput, call: Call): Promise<string> {
  const { pattern, path, glob, ignore_case, literal, context, limit } = input;
  if (pattern.includes("\0")) throw invalidInput("The pattern can't hold a NUL.");
  return workspace.catchDiskErrors(path, call, async () => {
    const { args, has } = resolveScope(workspace, path, glob);
    const reader = workspace.readers.get(call);
    reader.startsLooking();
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

    // ripgrep gives only positions. The lines are read as in `read`, so they pass the same checks and get anchors.
    const rows: string[] = [];
    let chars = MAX_SHOWN_CHARS;
    let hasMore = count > limit;
    for (const [real, matches] of found) {
      const name = workspace.displayPath(real);
      const bytes = await workspace.readFile(real).catch(() => undefined);
      const lines = bytes && new Lines(bytes);
      if (!lines || lines.isBinary || (lines.count > 1 && lines.endOf(1) === "\r")) {
        rows.push(`${name}: matches, but its lines can't be shown here`);
        continue;
      }
      const spans = [...matches].map((number): Span => [number, number]);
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
      rows.length === 0 && `No line matches. ${LEFT_OUT}. ${NEVER_SEARCHED}.`,
      hasMore && "There are more matches. Narrow the search.",
    );
  });
}
