import { isKeyFile } from "../../sandbox/secrets/key-files.ts";

/** Whether a trial may touch a path, whatever its plugin declares. The path is real, and relative to the project. */
export type PathFilter = (path: string) => boolean;

export const WHOLE_PROJECT: PathFilter = () => true;

/** What the agent may read of the project: with its file tools, in a trial and in a replay's report. */
export const agentMayRead: PathFilter = (path) => !isKeyFile(path);
