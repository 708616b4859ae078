import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { openApp } from "../support/app.ts";
import { project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

/** Every path under a folder, with its mode and what it holds. Names are bytes, a character for each. */
export function snapshot(root: string, leftOut = /^\.git(\/|$)/) {
  const found = {};
  const walk = (folder: string) => {
    const onDisk = (name) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, "latin1")]);
    for (const entry of readdirSync(onDisk(folder), "latin1")) {
      const name = folder + entry;
      if (leftOut.test(name)) continue;
      const stats = lstatSync(onDisk(name));
      const mode = stats.mode.toString(8);
      if (stats.isSymbolicLink()) found[name] = `link to ${readlinkSync(onDisk(name))}`;
      else found[name] = stats.isFile() ? `${mode} ${hash("sha1", readFileSync(onDisk(name)))}` : mode;
      if (stats.isDirectory()) walk(`${name}/`);
    }
  };
  walk("");
  return found;
}

/**
 * A project with rho open on it. `work` runs a command as a trusted tool, which is quicker than the confined shell
 * and may do more. `person` runs one outside rho.
 */
export async function startProject(files = {}, { git = false, root = undefined } = {}) {
  const at = project(files);
  const cwd = root ? join(at.base, root) : at.root;
  const identity = { GIT_AUTHOR_NAME: "A", GIT_COMMITTER_NAME: "A", EMAIL: "a@example.com" };
  const run = (command, folder = cwd) =>
    execFileSync("bash", ["-ec", command], {
      cwd: folder,
      env: { ...at.env, ...identity },
      encoding: "utf8",
      stdio: "pipe",
    });
  if (git) run("git init -q -b main; git add -A; git commit -qm Start", at.root);
  if (root) run(`git worktree add -q -b side ../${root}`, at.root);
  const events = [];
  const tool = { name: "sh", description: "", parameters: { type: "object" }, run: ({ command }) => run(command) };
  const open = (more = {}) =>
    openApp({
      cwd,
      home: at.home,
      capabilities: [{ name: "test", setup: (ctx) => void ctx.tool(tool) }],
      onEvent: (event) => events.push(event),
      ...more,
    });
  const app = await open();
  const { [Symbol.dispose]: remove, ...rest } = at;
  return {
    ...rest,
    root: cwd,
    app,
    rho: app.rho,
    open,
    person: run,
    write: (more) => writeFiles(cwd, more),
    read: (name) => readFileSync(join(cwd, name), "utf8"),
    warnings: () => events.flatMap((event) => (event.type === "checkpoint.warning" ? event.message : [])),
    async work(command) {
      const result = await app.rho.call("sh", { command });
      if (!result.ok) throw new Error(result.error.message);
    },
    /** All that git would tell a person. */
    gitState: () =>
      run(
        "git status -sb --ignored; git for-each-ref; git stash list; git ls-files -s; git diff; git fsck --no-dangling",
      ),
    async [Symbol.asyncDispose]() {
      await app.close();
      remove();
    },
  };
}
