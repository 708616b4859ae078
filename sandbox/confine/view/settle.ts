// Deals with each change that a program made in its view: keeps it, throws it away, or fails because of it.
import { randomBytes } from "node:crypto";
import { chmodSync, copyFileSync, lstatSync, mkdirSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { denied, RhoError } from "../../../base/errors.ts";
import { succeeds } from "../../../base/fallback.ts";
import { entryAt } from "../../../base/files.ts";
import { isWithin, realEntry } from "../../../base/paths.ts";
import { compileGlob } from "../../effects/files/globs.ts";
import { hasProtectedName } from "../../effects/files/rules.ts";
import type { Job, KeptPaths, ViewRules } from "../job.ts";
import type { Change } from "./diff.ts";
import { judgeChanges, namesOutput } from "./disposable.ts";

const MAX_NAMED = 5;

export interface Settling {
  job: Job;
  root: string;
  rules: ViewRules;
  scratch: string;
  /** Resolves once the host has checked, locked and saved these paths. Rejects if it refuses them. */
  askToKeep(paths: KeptPaths): Promise<void>;
}

function listNames(root: string, changes: Change[]): string {
  const names = changes.slice(0, MAX_NAMED).map(({ real }) => relative(root, real));
  return names.join(", ") + (changes.length > MAX_NAMED ? ` and ${changes.length - MAX_NAMED} more` : "");
}

/** Whether someone saved the real file after the program had taken its copy. */
function isOvertaken({ real, source, isFolder }: Change): boolean {
  if (!source || isFolder) return false;
  const { birthtimeMs, ctimeMs } = lstatSync(source);
  return (entryAt(real)?.mtimeMs ?? 0) > (birthtimeMs || ctimeMs) && lstatSync(real).ctimeMs > (birthtimeMs || ctimeMs);
}

function apply({ real, source, isFolder }: Change): void {
  if (realEntry(real) !== real) throw denied(`The program wrote ${real}, which lies behind a link.`);
  // A removed folder stays if it still holds something, such as a cache.
  if (!source) return void (isFolder ? succeeds(() => rmdirSync(real)) : rmSync(real, { force: true }));
  mkdirSync(isFolder ? real : dirname(real), { recursive: true });
  if (isFolder) return;
  const temporary = join(dirname(real), `.rho-${randomBytes(6).toString("hex")}.tmp`);
  try {
    copyFileSync(source, temporary);
    chmodSync(temporary, lstatSync(source).mode & 0o777);
    renameSync(temporary, real);
  } finally {
    rmSync(temporary, { force: true });
  }
}

async function keep(changes: Change[], { root, rules, askToKeep }: Settling): Promise<void> {
  if (rules.secrets?.length) await (await import("./secrets.ts")).requireNoSecret(changes, root, rules.secrets);
  const list = (isFolder: boolean): string[] => changes.flatMap((one) => (one.isFolder === isFolder ? one.real : []));
  await askToKeep({ files: list(false), folders: list(true) });
  const overtaken = changes.filter(isOvertaken);
  if (overtaken.length > 0) {
    const problem = `${listNames(root, overtaken)} changed while the program ran, so its version was not saved.`;
    throw new RhoError("stale", { problem, remedy: "Run it again." });
  }
  for (const change of changes) apply(change);
}

const isLink = ({ source }: Change): boolean => source !== undefined && lstatSync(source).isSymbolicLink();

/** `guarded` are those of the `lost` changes that no permission could cover. */
function refuse(lost: Change[], guarded: Change[], { root, rules }: Settling): RhoError {
  const names = listNames(root, guarded.length > 0 ? guarded : lost);
  const problem = `The program changed ${names}, which the plugin may not write, so rho discarded that.`;
  if (guarded.length > 0) {
    const remedy = "No permission covers protected files: leave this command to a person, or to the agent's shell.";
    return denied(problem, remedy);
  }
  const entry = lost.some(isLink) ? 'the folder as "DIR/**"' : "a glob that covers it";
  // A trial runs its programs with no `write` globs.
  const trial = rules.write.length === 0 ? " In a trial, programs save nothing even then." : "";
  return denied(problem, `Add ${entry} to permissions.write and propose it again.${trial}`);
}

// Boundary: program -> project. Only plain files that `write` grants leave the view, and the host checks them again.
/** Returns a line for the log if output was thrown away. Throws if a change that matters was. */
export async function settleChanges(changes: Change[], settling: Settling): Promise<string | undefined> {
  const { job, root, rules, scratch } = settling;
  const [readable, writable] = [rules.read.map(compileGlob), rules.write.map(compileGlob)];
  const toPath = ({ real }: Change): string => relative(root, real).normalize("NFC");
  const isProtected = ({ real }: Change): boolean =>
    hasProtectedName(root, real) || rules.protectedPaths.some((place) => isWithin(place, real));
  const isGranted = (change: Change): boolean =>
    writable.some((glob) => glob.match(toPath(change), change.isFolder)) && !isProtected(change) && !isLink(change);
  const isAwaited = (path: string): boolean =>
    readable.some((one) => namesOutput(one.pattern, path) && one.match(path));

  const { granted = [], other = [] } = Object.groupBy(changes, (one) => (isGranted(one) ? "granted" : "other"));
  const judge = judgeChanges(other, root, job, scratch);
  const { output = [], work = [] } = Object.groupBy(other, (change) => {
    const worth = judge(change);
    return worth === "output" && (isProtected(change) || isAwaited(toPath(change))) ? "work" : worth;
  });
  if (granted.length > 0) await keep(granted, settling);
  if (work.length > 0) throw refuse(work, work.filter(isProtected), settling);
  if (output.length === 0) return undefined;
  return `rho discarded ${listNames(root, output)}, which a program wrote. To keep such files, grant them in permissions.write.`;
}
