// An example of `call.exec`. There is no shell, so an argument stays one argument. The program runs confined: it can
// read the project, and with no other permission it can write nothing and reach no network.
import { type Call, defineCapability, ToolError, Type } from "rho:plugin";

async function git(call: Call, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await call.exec("git", args); // A failing exit code doesn't throw.
  if (code !== 0) throw new ToolError(`git failed: ${stderr.trim()}`);
  return stdout;
}

// A commit message can't hold a NUL, so NUL is a safe separator.
const FORMAT = "--format=%h%x00%an%x00%as%x00%B%x00";

function parseLog(log: string) {
  return [...log.matchAll(/(\w+)\0([^\0]*)\0([^\0]*)\0([^\0]*)\0/g)].map(([, commit, author, date, message]) => ({
    commit,
    author,
    date,
    message: message.trim(),
  }));
}

export default defineCapability({
  name: "git-history",
  version: "1.0.0",
  description: "Says why lines are as they are, and which files change most",
  permissions: { exec: ["git"] },
  setup(ctx) {
    ctx.tool({
      name: "git_why",
      description: "Lists the commits that changed some lines of a file, newest first, with their whole messages",
      parameters: Type.Object({
        path: Type.String({ minLength: 1 }),
        line: Type.Integer({ minimum: 1, description: "The first line, as of the last commit" }),
        count: Type.Integer({ minimum: 1, default: 1, description: "How many lines" }),
      }),
      // Examples run no program. `commands` gives the result of each command instead.
      examples: [
        {
          commands: {
            [`git log -n10 --no-patch ${FORMAT} -L3,+1:a.ts`]: { stdout: "1a2b3c4\0Ada\0" + "2026-01-05\0Retry\n\0\n" },
          },
          input: { path: "a.ts", line: 3 },
          output: { commits: [{ commit: "1a2b3c4", author: "Ada", date: "2026-01-05", message: "Retry" }] },
        },
        {
          commands: { [`git log -n10 --no-patch ${FORMAT} -L1,+1:b.ts`]: { code: 128, stderr: "no path b.ts" } },
          input: { path: "b.ts", line: 1 },
          error: "no path b.ts",
        },
      ],
      async run({ path, line, count }, call) {
        const log = await git(call, "log", "-n10", "--no-patch", FORMAT, `-L${line},+${count}:${path}`);
        return { commits: parseLog(log) };
      },
    });

    ctx.tool({
      name: "git_hotspots",
      description: "Ranks files by how many recent commits changed them. Bugs tend to gather at the top.",
      parameters: Type.Object({
        path: Type.String({ minLength: 1, default: ".", description: "A folder to look in" }),
        commits: Type.Integer({ minimum: 1, maximum: 5000, default: 500, description: "How far back to look" }),
        limit: Type.Integer({ minimum: 1, maximum: 200, default: 15 }),
      }),
      examples: [
        {
          commands: { "git log -n500 --format= --name-only -z -- .": { stdout: "a.ts\0b.ts\0b.ts\0" } },
          input: { limit: 1 },
          output: { files: [{ path: "b.ts", commits: 2 }] },
        },
      ],
      async run({ path, commits, limit }, call) {
        // After "--", a path that starts with a dash can't be taken for an option.
        const log = await git(call, "log", `-n${commits}`, "--format=", "--name-only", "-z", "--", path);
        const changes = Map.groupBy(log.split("\0").filter(Boolean), (file) => file);
        const files = [...changes].map(([file, { length }]) => ({ path: file, commits: length }));
        return { files: files.sort((a, b) => b.commits - a.commits).slice(0, limit) };
      },
    });
  },
});
