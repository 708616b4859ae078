import * as programs from "node:child_process";
import { defineCapability, ToolError, Type } from "rho:plugin";

function git(...args: string[]): string[] {
  try {
    const stdout = programs.execFileSync("git", args, { encoding: "utf8", stdio: "pipe" });
    return stdout.split("\n").filter((line) => line !== "");
  } catch {
    throw new ToolError("git failed. Check the name.");
  }
}

function checkName(name: string): void {
  if (!/^\w[\w./~-]*$/.test(name)) throw new ToolError("That is not a name.");
}

export default defineCapability({
  name: "repo-info",
  version: "1.0.0",
  description: "Sums up a repository's commits and changes",
  permissions: { exec: ["git", "sort"] },
  setup(ctx) {
    ctx.tool({
      name: "repo_log",
      description: "Lists the latest commits",
      parameters: Type.Object({ ref: Type.String({ default: "HEAD" }), count: Type.Integer({ default: 5 }) }),
      examples: [{ input: { ref: "--all" }, error: "not a name" }],
      async run({ ref, count }) {
        checkName(ref);
        const lines = git("log", "--no-merges", `-n${count}`, "--format=%h|%an|%s", ref);
        return lines.map((line) => {
          const [commit, author, ...subject] = line.split("|");
          return { commit, author, subject: subject.join("|") };
        });
      },
    });

    ctx.tool({
      name: "repo_changes",
      description: "Says what has changed since a commit, and what git doesn't track",
      parameters: Type.Object({ since: Type.String({ default: "HEAD" }) }),
      examples: [{ input: { since: "" }, error: "not a name" }],
      async run({ since }) {
        checkName(since);
        const changed = git("diff", "--numstat", "--no-renames", since).map((line) => line.split("\t"));
        const untracked = git("ls-files", "--others", "--exclude-standard");
        return {
          files: changed.map((row) => row[2]),
          growth: changed.reduce((sum, row) => sum + Number(row[0]) - Number(row[1]), 0),
          untracked,
          isClean: changed.length === 0 && untracked.length === 0,
        };
      },
    });

    ctx.tool({
      name: "repo_sort_versions",
      description: "Puts version numbers in order, newest first",
      parameters: Type.Object({ versions: Type.Array(Type.String()) }),
      examples: [{ input: { versions: [] }, output: [] }],
      async run({ versions }, call) {
        if (versions.length === 0) return [];
        const { stdout } = await call.exec("sort", ["-V", "-r", "-u"], { stdin: versions.join("\n") });
        return stdout.trim().split("\n");
      },
    });
  },
});
