import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { afterAll, expect } from "vitest";
import { startRegistry } from "../compile/registry.ts";
import { project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

export const git = (cwd, ...args) =>
  execFileSync("git", ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", ...args], {
    cwd,
    env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" },
    encoding: "utf8",
    stdio: "pipe",
  }).trim();

/** Commits `files` and all else in `folder`, which becomes a repository if it is none. Returns the commit. */
export function commit(folder, files, message = "A change") {
  writeFiles(folder, files);
  git(folder, "init", "--initial-branch=main");
  git(folder, "add", "--all");
  git(folder, "commit", "--message", message);
  return git(folder, "rev-parse", "HEAD");
}

export const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .sort();

/** One registry on loopback for a test file, and projects whose user has no other. */
export async function withRegistry() {
  const registry = await startRegistry();
  afterAll(() => registry.close());
  function newProject(files = {}, name = undefined) {
    const at = project(files, name);
    writeFiles(at.base, { ".npmrc": `registry=${registry.url}\n` });
    return {
      ...at,
      /** Takes what a command that proposes printed. */
      async approve({ problems, proposal }) {
        expect(problems).toEqual([]);
        return at.json("approve", "--digest", proposal.digest);
      },
    };
  }
  return { registry, newProject };
}
