/** The value of a grant that a built-in tool gives. No plugin can declare it as a glob, a host or a program. */
export const EVERYWHERE = "/*";

/**
 * What a plugin gains by calling a built-in tool. It is a table, and not the tools' own word, because a review must
 * hold in every process, whichever capabilities this one has loaded. A built-in that is not here is `topLevelOnly`.
 */
export const BUILT_IN_POWERS: ReadonlyMap<string, readonly ("read" | "write" | "net" | "exec")[]> = new Map([
  ["read", ["read"]],
  ["grep", ["read"]],
  ["find", ["read"]],
  ["write", ["write"]],
  // Its answers show the file's lines.
  ["edit", ["read", "write"]],
  ["web_fetch", ["net"]],
  ["web_search", ["net"]],
]);
