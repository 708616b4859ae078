import { sep } from "node:path";

/** Whether a trial may touch this path at all, whatever its plugin declares. It is a real path from the project's root. */
export type Reach = (path: string) => boolean;

export const WHOLE_PROJECT: Reach = () => true;

/** What the agent may read. Hidden files often hold keys. */
export const agentMayRead: Reach = (path) => !path.split(sep).some((step) => step.startsWith("."));
