import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import type { Capability } from "../../app/index.ts";
import { median, race } from "../measure.ts";
import { Project } from "../project.ts";
import type { Row } from "../table.ts";

const FILES = 20_000;

/** A checkpoint is the time from asking for a call that may change any file until its tool starts. */
export async function measure(): Promise<Row[]> {
  const project = new Project({});
  for (let file = 0; file < FILES; file++) {
    project.write(`package${file % 40}/folder${file % 1000}/file${file}.ts`, `export const n = ${file};\n`.repeat(40));
  }
  const git = (...args: string[]): string =>
    execFileSync("git", ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0", ...args], {
      cwd: project.root,
      env: { PATH: process.env.PATH },
      encoding: "utf8",
    });
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    ["commit", "-qm", "Start"],
    ["gc", "-q"],
  ])
    git(...args);
  await sleep(1000); // Or git would read each file, as its time is too near that of the index.
  git("status");

  let [askedAt, edits] = [0, 0];
  const checkpointMs: number[] = [];
  const editor: Capability = {
    name: "editor",
    setup(ctx) {
      const run = (): void => {
        checkpointMs.push(performance.now() - askedAt);
        project.write("package0/folder0/file0.ts", `// The agent's edit ${++edits}\n`);
      };
      ctx.tool({ name: "change", description: "Changes a file", parameters: { type: "object" }, run });
    },
  };
  await using rho = await project.open({ capabilities: [editor] });
  async function turn(): Promise<boolean> {
    project.write("package1/folder1/file1.ts", `// A person's edit ${edits}\n`);
    askedAt = performance.now();
    return (await rho.call("change")).ok;
  }
  await turn();
  const ms = await race(
    { turn: { run: turn, gives: true }, git: { run: () => git("status").includes("file0.ts"), gives: true } },
    { warmUp: 2, rounds: 21 },
  );
  assert.equal((await rho.checkpoints()).checkpoints.length, edits);
  const besideGit = { beside: "`git status`", peer: median(ms.git), unit: "ms" } as const;
  return [
    { what: "A later checkpoint of 20,000 files", rho: median(checkpointMs.slice(3)), ...besideGit, target: 2 },
    { what: "That, the call, and the look after it", rho: median(ms.turn), ...besideGit, target: 4 },
  ];
}
