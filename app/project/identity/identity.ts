// identity.json records which project a state folder belongs to. This file writes it, and tests a project against it.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { Check } from "typebox/schema";
import * as Type from "typebox/type";
import { writeDurably } from "../../../base/durable.ts";
import { errorCode, RhoError } from "../../../base/errors.ts";
import { findRepository, type Repository } from "../../../base/repository.ts";
import {
  findFirstCommitSource,
  History,
  hasBirthTime,
  holdsEntryFrom,
  isOnThisMachine,
  isShallow,
  stampFolder,
  stampRepository,
} from "./evidence.ts";
import { isAnotherProject } from "./unrecorded.ts";

const IDENTITY_FILE = "identity.json";
const FORMAT = 1;
/** A list of commits or remotes keeps this many of its oldest entries, and as many of its newest. */
const KEPT_AT_EACH_END = 16;

const IDENTITY = Type.Object({
  /** `stampFolder` of the project's root. */
  folder: Type.String(),
  /** `stampFolder` of the git folder that all of the repository's worktrees share. Empty if there has been none. */
  repository: Type.String(),
  /** What `stampRepository` returned when `commits` and `remotes` were last updated. */
  seen: Type.String(),
  commits: Type.Array(Type.String({ pattern: "^[\\da-f]+$" })),
  remotes: Type.Array(Type.String({ pattern: "." })),
});

type Identity = Type.Static<typeof IDENTITY>;

/** An identity that matches no project. */
const BLANK: Identity = { folder: "", repository: "", seen: "", commits: [], remotes: [] };

/** A state folder, and the root of a project that it may belong to. */
export interface ProjectState {
  state: string;
  root: string;
}

/** Returns `undefined` if the state has no identity yet, and `BLANK` if the file is damaged. */
function readIdentity(state: string): Identity | undefined {
  const file = join(state, IDENTITY_FILE);
  let untrusted: Record<string, unknown> | null;
  try {
    untrusted = JSON.parse(readFileSync(file, "utf8"));
  } catch (error) {
    // A syntax error has no code. Any other error, such as EACCES, is reported when the state is opened.
    return errorCode(error) === undefined ? BLANK : undefined;
  }
  const version = Number(untrusted?.version);
  if (version > FORMAT) {
    throw new RhoError("newer_format", {
      problem: `${file} was written by a newer rho: its format is ${version}, and this one knows ${FORMAT}.`,
      remedy: "Upgrade rho. The file was left as it is.",
    });
  }
  if (!Check(IDENTITY, untrusted)) return BLANK;
  const { folder, repository, seen, commits, remotes } = untrusted;
  return { folder, repository, seen, commits, remotes };
}

const isUnchanged = (known: Identity, repository: Repository): boolean =>
  stampFolder(repository.commonDir) === known.repository && stampRepository(repository) === known.seen;

/** Whether `repository` is the one that `known` describes, or another clone of it. */
function isSameRepository(known: Identity, repository: Repository, history: History): boolean {
  if (isUnchanged(known, repository)) return true;
  const remote = history.remote();
  const isKnownRemote = remote !== undefined && known.remotes.includes(remote);
  if (stampFolder(repository.commonDir) === known.repository && hasBirthTime(known.repository)) {
    // Same .git folder. New history or a new remote is normal, but both mean that another repository was copied in.
    const hasOtherRemote = remote !== undefined && !isKnownRemote && known.remotes.length > 0;
    return !hasOtherRemote || known.commits.length === 0 || history.hasAnyOf(known.commits);
  }
  // A fork has the same history, so only its remote shows that it is a different project.
  const isFork = remote && !isKnownRemote && !isOnThisMachine(remote) && !known.remotes.every(isOnThisMachine);
  return !isFork && (history.hasAnyOf(known.commits) || (isKnownRemote && isShallow(repository)));
}

/** Whether a new repository in the same folder is still the old project, as after `rm -rf .git && git init`. */
function isSameWork(known: Identity, { state, root }: ProjectState, repository: Repository, history: History): boolean {
  if (repository.top !== root || history.listKeyCommits().length === 0) return true;
  const source = findFirstCommitSource(repository);
  if (known.commits.length === 0) return source !== "by clone";
  // Every run creates and deletes SQLite's -wal file in the state folder, so the folder's mtime is the last run's.
  return source === "by commit" && holdsEntryFrom(root, statSync(state).mtimeMs);
}

export function belongsTo(project: ProjectState, env: NodeJS.ProcessEnv): boolean {
  const known = readIdentity(project.state);
  if (!known) return !isAnotherProject(project.state, project.root, env);
  const isSameFolder = stampFolder(project.root) === known.folder;
  const repository = findRepository(project.root);
  if (!repository) return isSameFolder;
  const history = new History(repository, env);
  return (
    isSameRepository(known, repository, history) || (isSameFolder && isSameWork(known, project, repository, history))
  );
}

function mergeLists(known: string[], found: string[]): string[] {
  const all = [...new Set([...known, ...found])];
  return all.filter((_, at) => at < KEPT_AT_EACH_END || at >= all.length - KEPT_AT_EACH_END);
}

/** Returns `known` with the repository's current commits and remote added. */
function addRepositoryEvidence(known: Identity, root: string, env: NodeJS.ProcessEnv): Identity {
  const repository = findRepository(root);
  if (!repository || isUnchanged(known, repository)) return known;
  // The stamps are taken first, so that a commit made in the meantime is noticed next time.
  const [stamp = "", seen] = [stampFolder(repository.commonDir), stampRepository(repository)];
  const history = new History(repository, env);
  const commits = history.listKeyCommits();
  // After .git is deleted, git may find an empty repository or an unrelated parent one. Neither is recorded.
  const isReplacement = known.commits.length > 0 && stamp !== known.repository;
  if (isReplacement && (commits.length === 0 || !(repository.top === root || history.hasAnyOf(known.commits)))) {
    return known;
  }
  const remote = history.remote();
  const remotes = mergeLists(known.remotes, remote ? [remote] : []);
  return { ...known, repository: stamp, seen, commits: mergeLists(known.commits, commits), remotes };
}

/** Records the project's current identity in its state folder. `startsOver` discards the earlier identity. */
export function recordIdentity({ state, root }: ProjectState, env: NodeJS.ProcessEnv, startsOver = false): void {
  const known = startsOver ? undefined : readIdentity(state);
  const folder = stampFolder(root) ?? "";
  const now = addRepositoryEvidence(known ?? BLANK, root, env);
  if (now === known && folder === known.folder) return;
  writeDurably(join(state, IDENTITY_FILE), `${JSON.stringify({ version: FORMAT, ...now, folder })}\n`);
}
