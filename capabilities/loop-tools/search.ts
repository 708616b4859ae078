import { DatabaseSync } from "node:sqlite";
import { CALL_TOOL, schemaOf } from "../../agent/loop/toolbox.ts";
import type { ToolInfo } from "../../kernel/capability.ts";

export const MAX_FOUND = 8;

type Described = Pick<ToolInfo, "name" | "description">;

/** The best first, by SQLite's BM25 over word stems. A word of the name counts for more than one of the description. */
function ranked<T extends Described>(tools: T[], words: string[]): T[] {
  using db = new DatabaseSync(":memory:");
  db.exec("CREATE VIRTUAL TABLE tools USING fts5(name, description, tokenize = 'porter unicode61'); BEGIN");
  const insert = db.prepare("INSERT INTO tools (rowid, name, description) VALUES (?, ?, ?)");
  for (const [place, { name, description }] of tools.entries()) insert.run(place, name, description);
  return db
    .prepare("SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 4, 1), name")
    .all(words.map((word) => `"${word}"*`).join(" OR "))
    .flatMap(({ rowid }) => tools[Number(rowid)] ?? []);
}

/** The best first. `undefined` if the query has no word. */
export function matchingTools<T extends Described>(tools: T[], query: string): T[] | undefined {
  const words = query.match(/[\p{L}\p{N}]+/gu); // Nothing else, so that a query is never FTS5's syntax.
  return words
    ? [...new Set([...tools.filter(({ name }) => name === query.trim()), ...ranked(tools, words)])]
    : undefined;
}

export function searchTools(tools: ToolInfo[], query: string): string {
  const found = matchingTools(tools, query);
  if (!found)
    return (
      tools
        .map(({ name }) => name)
        .sort()
        .join(", ") || "There are no more tools."
    );
  if (found.length === 0)
    return `None of ${tools.length} tools matches. Try other words, or an empty query for their names.`;
  const best = found.slice(0, MAX_FOUND).map((tool) => JSON.stringify(schemaOf(tool)));
  return [`The best ${best.length} of ${found.length} matches. Call one with ${CALL_TOOL}.`, ...best].join("\n");
}
