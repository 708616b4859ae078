import { join } from "node:path";
import { holdsKey } from "../../sandbox/secrets/holds-key.ts";
import { isKeyFile } from "../../sandbox/secrets/key-files.ts";

/** Whether a trial may touch a path, whatever its plugin declares. The path is real, and relative to the project. */
export type PathFilter = (path: string) => boolean;

export const WHOLE_PROJECT: PathFilter = () => true;

/** Keeps files such as `.env` from the agent's file tools. */
export const agentMayRead: PathFilter = (path) => !isKeyFile(path);

// Boundary: project -> model. The file tools show a file such as `signing.pem` with its key redacted. Code that the
// agent wrote could encode the key, so that redaction misses it.
/** What the agent's unapproved code may read: in its trials, and in the replays whose results it is shown. */
export function limitAgentCode(root: string): PathFilter {
  const known = new Map<string, boolean>();
  return (path) => {
    // A path is given in its composed form, and a name on disk may be in the other.
    const isKey = (form: string): boolean => holdsKey(path, join(root, form));
    if (!known.has(path))
      known.set(path, agentMayRead(path) && ![...new Set([path, path.normalize("NFD")])].some(isKey));
    return known.get(path) === true;
  };
}
