// identity.json: what a state folder knows of the project that it belongs to, and whether a folder is that project.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { writeDurably } from "../../../base/durable.ts";
import { errorCode, RhoError } from "../../../base/errors.ts";
import { findRepository, type Repository } from "../../../base/repository.ts";
import {
  firstCommitCame,
  folderStamp,
  History,
  holdsEntryFrom,
  isDated,
  isOnThisMachine,
  isShallow,
  repositoryVersion,
} from "./evidence.ts";
import { isAnotherProject } from "./unrecorded.ts";

export const IDENTITY_FILE = "identity.json";
const FORMAT = 1;
/** Of a list of commits or remotes, this many of the first are kept, and as many of the latest. */
const KEPT_AT_EACH_END = 16;

interface Identity {
  /** The stamp of the project's root. */
  folder: string;
  /** The stamp of the git folder, which all worktrees of a repository share. Empty if there has been none. */
  repository: string;
  /** That repository's version when `commits` and `remotes` were last added to. */
  seen: string;
  commits: string[];
  remotes: string[];
}

/** It matches no project. */
const BLANK: Identity = { folder: "", repository: "", seen: "", commits: [], remotes: [] };

/** A state folder, and the root of a project that it may belong to. */
export interface Claim {
  state: string;
  root: string;
}

const isListOf = (pattern: RegExp, list: unknown): list is string[] =>
  Array.isArray(list) && list.every((item) => typeof item === "string" && pattern.test(item));

/** `undefined` for state that has none yet. A damaged one can vouch for no project. */
function readIdentity(state: string): Identity | undefined {
  const file = join(state, IDENTITY_FILE);
  let untrusted: Record<string, unknown> | null;
  try {
    untrusted = JSON.parse(readFileSync(file, "utf8"));
  } catch (error) {
    // A folder that can't be read is reported by whatever opens it next.
    return errorCode(error) === undefined ? BLANK : undefined;
  }
  const { version, folder, repository, seen, commits, remotes } = untrusted ?? {};
  if (Number(version) > FORMAT) {
    throw new RhoError("newer_format", {
      problem: `${file} was written by a newer rho: its format is ${Number(version)}, and this one knows ${FORMAT}.`,
      remedy: "Upgrade rho. The file was left as it is.",
    });
  }
  if (typeof folder !== "string" || typeof repository !== "string" || typeof seen !== "string") return BLANK;
  if (!isListOf(/^[\da-f]+$/, commits) || !isListOf(/./, remotes)) return BLANK;
  return { folder, repository, seen, commits, remotes };
}

const isUnchanged = (known: Identity, repository: Repository): boolean =>
  folderStamp(repository.commonDir) === known.repository && repositoryVersion(repository) === known.seen;

/** Whether this is the repository that is known, or another clone of it. */
function isSameRepository(known: Identity, repository: Repository, history: History): boolean {
  if (isUnchanged(known, repository)) return true;
  const remote = history.remote();
  const isKnownRemote = remote !== undefined && known.remotes.includes(remote);
  if (folderStamp(repository.commonDir) === known.repository && isDated(known.repository)) {
    // History and remotes may each be rewritten. Both at once, with no known commit left, is a copy over the folder.
    const hasOtherRemote = remote !== undefined && !isKnownRemote && known.remotes.length > 0;
    return !hasOtherRemote || known.commits.length === 0 || history.hasAnyOf(known.commits);
  }
  // A fork shares its history. Only its address on a server says that it is someone else's.
  const isFork = remote && !isKnownRemote && !isOnThisMachine(remote) && !known.remotes.every(isOnThisMachine);
  return !isFork && (history.hasAnyOf(known.commits) || (isKnownRemote && isShallow(repository)));
}

/** Whether the project's own folder, which has got another repository, still holds the same work. */
function isSameWork(known: Identity, { state, root }: Claim, repository: Repository, history: History): boolean {
  if (repository.top !== root || history.landmarks().length === 0) return true;
  const came = firstCommitCame(repository);
  if (known.commits.length === 0) return came !== "by clone";
  // Every run adds and removes the database's log in the state folder, so its time is that of the last run.
  return came === "by commit" && holdsEntryFrom(root, statSync(state).mtimeMs);
}

export function belongsTo(claim: Claim, env: NodeJS.ProcessEnv): boolean {
  const known = readIdentity(claim.state);
  if (!known) return !isAnotherProject(claim.state, claim.root, env);
  const isSameFolder = folderStamp(claim.root) === known.folder;
  const repository = findRepository(claim.root);
  if (!repository) return isSameFolder;
  const history = new History(repository, env);
  return (
    isSameRepository(known, repository, history) || (isSameFolder && isSameWork(known, claim, repository, history))
  );
}

function joined(known: string[], found: string[]): string[] {
  const all = [...new Set([...known, ...found])];
  return all.filter((_, at) => at < KEPT_AT_EACH_END || at >= all.length - KEPT_AT_EACH_END);
}

/** What is known, with what the repository says now. */
function withRepository(known: Identity, root: string, env: NodeJS.ProcessEnv): Identity {
  const repository = findRepository(root);
  if (!repository || isUnchanged(known, repository)) return known;
  // Read first, so that a commit which is made meanwhile is looked at next time.
  const [stamp = "", seen] = [folderStamp(repository.commonDir), repositoryVersion(repository)];
  const history = new History(repository, env);
  const commits = history.landmarks();
  // Where .git was deleted, neither an empty repository nor one further up says yet what the project has become.
  const isReplacement = known.commits.length > 0 && stamp !== known.repository;
  if (isReplacement && (commits.length === 0 || !(repository.top === root || history.hasAnyOf(known.commits)))) {
    return known;
  }
  const remote = history.remote();
  const remotes = joined(known.remotes, remote ? [remote] : []);
  return { ...known, repository: stamp, seen, commits: joined(known.commits, commits), remotes };
}

/** Makes the state that of the project as it is now. `isAfresh` forgets whose it was before. */
export function noteIdentity({ state, root }: Claim, env: NodeJS.ProcessEnv, isAfresh = false): void {
  const known = isAfresh ? undefined : readIdentity(state);
  const folder = folderStamp(root) ?? "";
  const now = withRepository(known ?? BLANK, root, env);
  if (now === known && folder === known.folder) return;
  writeDurably(join(state, IDENTITY_FILE), `${JSON.stringify({ version: FORMAT, ...now, folder })}\n`);
}
