import { join, resolve } from "node:path";
import { INDEX_FILE, listSessions, type SessionInfo, type SessionQuery } from "../../agent/sessions/catalog.ts";
import { SESSIONS_FOLDER } from "../../agent/sessions/find.ts";
import type { Project } from "./project.ts";

export type { SessionInfo, SessionQuery };

/** Lists a project's sessions without opening state.db, so it works even if that is damaged. */
export function listProjectSessions({ state }: Project, query: SessionQuery): { sessions: SessionInfo[] } {
  const chosen = process.env.RHO_SESSION_DB;
  const index = chosen ? resolve(chosen) : join(state, INDEX_FILE);
  return { sessions: listSessions({ folder: join(state, SESSIONS_FOLDER), index, isChosen: Boolean(chosen) }, query) };
}
