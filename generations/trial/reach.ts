import { isKeyFile } from "../../sandbox/secrets/key-files.ts";

/** Whether a trial may touch a path, whatever its plugin declares. The path is real, and relative to the project. */
export type PathFilter = (path: string) => boolean;

export const WHOLE_PROJECT: PathFilter = () => true;

/** Keeps files such as `.env` from the agent: in its file tools, in its trials, and in a replay's report. */
export const agentMayRead: PathFilter = (path) => !isKeyFile(path);
