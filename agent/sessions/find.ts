import { existsSync, readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { invalidInput, RhoError } from "../../base/errors.ts";

export const SESSIONS_FOLDER = "sessions";

export interface SessionLocation {
  folder: string;
  /** The working directory, which a relative path in `resume` is resolved against. */
  cwd: string;
  /** Takes a lock across processes. Returns `undefined` if another process holds it. */
  tryLock(name: string): Disposable | undefined;
}

export interface SessionChoice {
  /** The session to resume: its id, the start of its id, or its file. */
  resume?: string;
  /** Resumes this project's latest session. */
  continue?: boolean;
}

export interface SessionFile {
  id: string;
  file: string;
  modifiedMs: number;
  bytes: number;
}

/** Names a session's file in the way that pi does. */
export const fileName = (id: string): string => `${new Date().toISOString().replace(/[:.]/g, "-")}_${id}.jsonl`;

/** Lists a folder's session files, the most recently written first. */
export function listSessionFiles(folder: string): SessionFile[] {
  const found = (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    const [, id] = /^(?:[^_]*_)?(.+)\.jsonl$/.exec(name) ?? [];
    const file = join(folder, name);
    const stats = id && existsSync(file) ? statSync(file, { throwIfNoEntry: false }) : undefined;
    return id && stats?.isFile() && stats.size > 0 ? [{ id, file, modifiedMs: stats.mtimeMs, bytes: stats.size }] : [];
  });
  return found.sort((a, b) => b.modifiedMs - a.modifiedMs || (a.file < b.file ? 1 : -1));
}

const noSession = (problem: string, remedy = "`rho sessions` lists this project's."): RhoError =>
  new RhoError("no_session", { problem, remedy });

/** Finds the file of the session to resume, if `choice` asks for one. It doesn't use the index. */
export function findSession({ folder, cwd }: SessionLocation, choice: SessionChoice): string | undefined {
  const { resume, continue: latest } = choice;
  if (resume !== undefined && latest)
    throw invalidInput("--resume and --continue each choose a session.", "Give one of them.");
  if (resume === undefined && !latest) return undefined;
  const files = listSessionFiles(folder);
  if (resume === undefined) {
    if (files[0]) return files[0].file;
    throw noSession("This project has no session to continue.", "Leave --continue out to start one.");
  }
  const exact = files.find(({ id }) => id === resume);
  if (exact) return exact.file;
  const [match, ...others] = files.filter(({ id }) => resume && id.startsWith(resume));
  if (match && others.length === 0) return match.file;
  if (match)
    throw noSession(`${others.length + 1} sessions have an id that starts with "${resume}".`, "Give more of it.");
  if (resume && existsSync(resolve(cwd, resume))) return resolve(cwd, resume);
  throw noSession(`"${resume}" is neither a session's id nor a file.`);
}
