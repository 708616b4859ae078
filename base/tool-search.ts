// Ranks tools against a query, for the agent's `tool_search` and the MCP server's `find_tools`.
import { DatabaseSync } from "node:sqlite";

/**
 * Returns the matching tools: one with exactly that name, then the rest by SQLite's BM25 over word stems, where a word
 * of the name counts for more than one of the description. Returns `undefined` if the query has no word.
 */
export function searchTools<T extends { name: string; description: string }>(
  tools: T[],
  query: string,
): T[] | undefined {
  const words = query.match(/[\p{L}\p{N}]+/gu); // Only words are passed on, so that a query is never FTS5 syntax.
  if (!words) return undefined;
  using db = new DatabaseSync(":memory:");
  db.exec("CREATE VIRTUAL TABLE tools USING fts5(name, description, tokenize = 'porter unicode61'); BEGIN");
  const insert = db.prepare("INSERT INTO tools (rowid, name, description) VALUES (?, ?, ?)");
  for (const [index, { name, description }] of tools.entries()) insert.run(index, name, description);
  const ranked = db
    .prepare("SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 4, 1), name")
    .all(words.map((word) => `"${word}"*`).join(" OR "))
    .flatMap(({ rowid }) => tools[Number(rowid)] ?? []);
  return [...new Set([...tools.filter(({ name }) => name === query.trim()), ...ranked])];
}
