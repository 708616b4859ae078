// Parses the argument of `rho add`: a shipped plugin's name, a path, a git URL or an npm package.
import { existsSync, lstatSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { RhoError } from "../../base/errors.ts";
import { INSTALLATION } from "../../base/installation.ts";
import { snapshotFolder } from "../../sandbox/compile/snapshot.ts";

export const SHIPPED: string = join(INSTALLATION, "plugins");

export type Source =
  | { kind: "shipped"; name: string }
  | { kind: "path"; path: string }
  | { kind: "git"; url: string; ref: string }
  | { kind: "npm"; spec: string };

export const GIT_PROTOCOLS = ["https", "http", "ssh", "git", "file"];
const SCHEME = /^(?:git\+)?([a-z][\w+.-]*):\/\//i;
const SCP_LIKE = /^\w[\w.-]*@\w[\w.-]*:[^:]/;
/** A name that looks like a mistyped path is never looked up on npm. */
const PATH_LIKE = /^[./~]|^[^@][^:]*\/|\.[jt]s$/;

export const invalidSource = (problem: string): RhoError =>
  new RhoError("invalid_source", {
    problem,
    remedy: "Give a path, a git URL like https://host/repo.git#TAG, an npm package, or a name that `rho add` lists.",
  });

/** A URL may hold a token, which belongs in no message and no log. */
export const withoutCredentials = (text: string): string => text.replace(/(?<=:\/\/)[^/\s]*@/g, "");

// Boundary: argument -> git. A ref or a host name that starts with "-" would become an option of git or ssh.
function parseGitSource(given: string): Source {
  const [, url = "", ref = "HEAD"] = /^(?:git\+)?([^#]*)(?:#(.*))?$/s.exec(given) ?? [];
  const scheme = SCHEME.exec(url)?.[1];
  if (scheme !== undefined && !GIT_PROTOCOLS.includes(scheme))
    throw invalidSource(`rho doesn't fetch ${scheme}: URLs.`);
  if (/\p{Cc}|^[^/]*\/\/([^/]*@)?(-|%2d)/iu.test(url)) throw invalidSource("That is not a git URL.");
  if (!/^[\p{L}\p{N}_][\p{L}\p{N}_./@+-]*$/u.test(ref)) {
    throw invalidSource(`${JSON.stringify(ref)} is not a branch, a tag or a commit.`);
  }
  return { kind: "git", url, ref };
}

/** An ambiguous name is tried as a plugin that ships with rho, then as a path, and only then as an npm package. */
export function parseSource(given: string, cwd: string): Source {
  if (given.trim() === "" || given.startsWith("-")) throw invalidSource(`${JSON.stringify(given)} is not a source.`);
  if (given.startsWith("npm:")) return { kind: "npm", spec: given.slice("npm:".length) };
  if (SCHEME.test(given) || SCP_LIKE.test(given)) return parseGitSource(given);
  if (snapshotFolder(SHIPPED).has(given)) return { kind: "shipped", name: given };
  const path = resolve(cwd, given);
  if (existsSync(path)) {
    if (lstatSync(path).isSymbolicLink()) {
      throw new RhoError("unreadable", {
        problem: `${given} is a symbolic link, and rho follows none.`,
        remedy: `If you mean ${realpathSync(path)}, name that.`,
      });
    }
    const isBare = path.endsWith(".git") && existsSync(join(path, "HEAD"));
    return isBare ? { kind: "git", url: path, ref: "HEAD" } : { kind: "path", path };
  }
  if (!PATH_LIKE.test(given)) return { kind: "npm", spec: given };
  throw new RhoError("not_found", {
    problem: `There is nothing at ${path}.`,
    remedy: "Check the path. A git repository needs its whole URL, and npm:NAME names a package.",
  });
}
