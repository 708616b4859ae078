import { fold } from "../../sandbox/host/file-rules.ts";

/** Whether a trial may touch this path at all, whatever its plugin declares. It is a real path from the project's root. */
export type Reach = (path: string) => boolean;

export const WHOLE_PROJECT: Reach = () => true;

/** Where other programs keep keys, by convention. */
const KEYS = [
  /(^|\/)\.env(\.[^/]*)?(?<!\.(example|sample|template|dist))$/,
  /(^|\/)\.(envrc|npmrc|netrc|pypirc|pgpass|git-credentials|dev\.vars)$/,
  /(^|\/)\.(ssh|aws|gnupg|kube)(\/|$)/,
  // A remote's URL can hold a token.
  /(^|\/)\.git\/(.*\/)?config(\.worktree)?$/s,
];

/** What the agent may read of the project: with its file tools, in a trial and in a replay's report. */
export const agentMayRead: Reach = (path) => {
  const folded = fold(path);
  return !KEYS.some((pattern) => pattern.test(folded));
};
