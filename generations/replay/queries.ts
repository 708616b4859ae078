// Tells a command or an SQL query that asks for something else from one that is only spelt differently.

/** These change how a program prints, and not what it finds. */
const COSMETIC = /--(no-pager|no-colou?r|colou?r=never|no-optional-locks)\b/g;

/** "-n5", "-n 5" and "-n=5" give the same words. */
const listWords = (queries: string[]): Set<string> =>
  new Set(
    queries.flatMap(
      (query) =>
        query
          .replace(COSMETIC, "")
          .replace('["iterate",', '["all",')
          .toLowerCase()
          .match(/-*[a-z_][a-z_-]*|-(?=\d)|\d+|[<>!*]/g) ?? [],
    ),
  );

/**
 * Whether the second list only adds words, only drops some, or keeps its flags and changes a value. Each is how a filter
 * or a limit changes. One flag in place of another is taken for a spelling, as `--max-count` is of `-n`.
 */
export function mayAskForOtherData(before: string[], after: string[]): boolean {
  const [old, now] = [listWords(before), listWords(after)];
  const [dropped, added] = [old.difference(now), now.difference(old)];
  const hasFlag = (words: Set<string>): boolean => words.values().some((word) => word.startsWith("-"));
  return dropped.size + added.size > 0 && !(hasFlag(dropped) && hasFlag(added));
}

export const haveSameWords = (before: string[], after: string[]): boolean =>
  listWords(before).symmetricDifference(listWords(after)).size === 0;
