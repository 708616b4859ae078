// Whoever changes the files, there is a checkpoint. These run the built command.
import { existsSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { overStdio } from "../mcp/support.ts";
import { withAgents } from "../runtimes/support.ts";
import { startModel } from "../support/model.ts";
import { eventually, plugin, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { bash, on, promptOf, repository, write } from "../unattended/support.ts";
import { snapshot } from "./support.ts";

test("an agent's reset and clean are one checkpoint with the rest of its turn, and it hears of the undo", async () => {
  using at = repository({ "a.txt": "old\n", ".gitignore": ".env\n*.db\n" });
  writeFiles(at.root, {
    "a.txt": "edited\n",
    "draft\u001b[2J.md": "draft",
    ".env": "KEY=sk-live-4f9a8b7c6d5e\n",
    "local.db": "\0rows",
  });
  at.git("add", "a.txt");
  const before = [snapshot(at.root), at.git("status", "--porcelain")];
  await using model = await startModel([
    { calls: [write("new.txt", "new")] },
    { calls: [bash("git reset --hard && git clean -fdx -e new.txt")] },
    { text: "Clean." },
    { text: "I see." },
  ]);
  expect(await at.cli("Start from a clean tree", ...on(model))).toMatchObject({ status: 0 });
  expect(existsSync(join(at.root, ".env"))).toBe(false);
  expect(await at.json("checkpoints")).toMatchObject({
    checkpoints: [{ checkpoint: 1, kind: "turn", by: "Start from a clean tree", git: true, undone: false }],
  });

  const unasked = await at.cli("undo");
  expect(unasked).toMatchObject({ status: 1, stderr: expect.stringContaining("needs_approval") });
  expect(unasked.stdout).toMatch(
    /-old\n {2}\+edited.*comes back {2}\.env.*is deleted {2}new\.txt.*the index goes back/s,
  );
  expect(unasked.stdout).not.toMatch(/sk-live/);
  expect(unasked.stdout).not.toContain("\u001b");
  await using asked = at.begin(["undo"], { terminal: true });
  await asked.sees("Undo?");
  expect(at.read("a.txt")).toBe("old\n");
  asked.type("y\r");
  expect(await asked.done).toMatchObject({ status: 0, stdout: expect.stringContaining("rho undo 2") });
  expect([snapshot(at.root), at.git("status", "--porcelain")]).toEqual(before);

  await at.cli("What is left?", "--continue", ...on(model));
  expect(promptOf(model.requests[3])).toMatch(/the user has undone earlier work.*a\.txt.*What is left/);
});

test("a plugin's writes over MCP can be undone, call by call", async () => {
  await using rho = await startRho({ "data/a": "0" });
  const body = 'writeFileSync("data/a", String(input.text)); mkdirSync("data/" + input.text); return "done";';
  const top = 'import { mkdirSync, writeFileSync } from "node:fs";';
  await rho.install("save", body, { top, fields: 'permissions: { write: ["data/**"] },' });
  const states = [];
  const { client, call } = await overStdio(rho);
  for (const text of ["1", "2"]) {
    states.push(snapshot(rho.root));
    await call("save", { text });
  }
  await call("plugin_write", { path: "other.ts", content: plugin("other", "return 1;") });
  await client.close();
  const { checkpoints } = await rho.json("checkpoints");
  expect(checkpoints.map(({ by }) => by.slice(0, 17))).toEqual([
    'save {"text":"1"}',
    'save {"text":"2"}',
    'plugin_write {"pa',
  ]);
  expect(await rho.json("undo", "2", "--yes")).toMatchObject({ checkpoint: 2, later: [3], redo: 4 });
  expect(snapshot(rho.root)).toEqual(states[1]);
  await rho.cli("undo", "--yes");
  expect(snapshot(rho.root)).toEqual(states[0]);
});

test("another agent's turn can be undone, but not while it runs", async () => {
  using at = withAgents({}, { "a.txt": "old" });
  await using rho = await at.open({ runtime: "test" });
  const stop = new AbortController();
  const turn = rho.app.agent.prompt(JSON.stringify([{ replace: ["a.txt", "old", "new"] }, { wait: 0 }]), {
    signal: stop.signal,
  });
  const read = () => readFileSync(join(at.root, "a.txt"), "utf8");
  await eventually(() => expect(read()).toBe("new"));
  await expect(rho.app.rho.undo()).rejects.toMatchObject({ code: "busy" });
  stop.abort();
  await turn;
  expect(await rho.app.rho.undo()).toMatchObject({ checkpoint: 1, kind: "turn" });
  expect(read()).toBe("old");
});

test("after a kill, what the command did is undone, and what a person did next is not", async () => {
  using at = repository({ changed: "0", deleted: "0", both: "0", theirs: "0" });
  const command = "printf 1 | tee changed both; rm deleted; touch half; sleep 60";
  await using killed = at.begin(["call", "bash", JSON.stringify({ command })]);
  await eventually(() => expect(existsSync(join(at.root, "half"))).toBe(true));
  killed.child.kill("SIGKILL");
  await killed.done;
  await at.cli("status");
  writeFiles(at.root, { both: "mine", theirs: "mine", fresh: "mine" });
  const { kept } = await at.json("undo", "--yes");
  expect(kept.map(({ path }) => path).sort()).toEqual(["both", "fresh", "theirs"]);
  expect(["changed", "deleted", "both", "theirs", "fresh"].map(at.read)).toEqual(["0", "0", "mine", "mine", "mine"]);
  expect(existsSync(join(at.root, "half"))).toBe(false);

  const stuck = await at.cli("undo", "1", "--yes");
  expect(stuck).toMatchObject({ status: 1, stderr: expect.stringContaining("`rho undo 1 --overwrite`") });
  await at.cli("undo", "1", "--overwrite", "--only", "both", "--yes");
  expect(["both", "theirs"].map(at.read)).toEqual(["0", "mine"]);
});

test("each iteration of a loop is a checkpoint, with what its validation wrote", async () => {
  using at = repository({
    "IMPLEMENTATION_PLAN.md": "- [TODO] One\n- [TODO] Two\n",
    "RHO.md": "---\nvalidation_commands: ['echo ran >> runs.log']\n---\n",
  });
  await at.cli("accept", "--digest", (await at.json("accept", "--show")).digest);
  const before = snapshot(at.root);
  await using model = await startModel([
    { calls: [write("IMPLEMENTATION_PLAN.md", "- [DONE] One\n- [TODO] Two\n")] },
    { text: "One" },
    { calls: [write("IMPLEMENTATION_PLAN.md", "- [DONE] One\n- [DONE] Two\n")] },
    { text: "Two" },
  ]);
  expect(await at.cli("loop", ...on(model))).toMatchObject({ status: 0 });
  const paths = ["IMPLEMENTATION_PLAN.md", "runs.log"];
  expect((await at.json("checkpoints")).checkpoints).toMatchObject(
    [1, 2].map((n) => ({ by: `rho loop, iteration ${n}`, paths })),
  );
  await at.cli("undo", "1", "--yes");
  expect(snapshot(at.root)).toEqual(before);
});

test("autoresearch puts back an ignored 40 MB file and a 600-file folder, and names what its benchmark deleted", async () => {
  using at = repository({ "bench.sh": "true\n", ".gitignore": "*.bin\ndata/\ncache/\n" });
  const many = (folder) => Object.fromEntries(Array.from({ length: 600 }, (_, n) => [`${folder}/${n}`, `${n}`]));
  writeFiles(at.root, { ...many("data"), ...many("cache"), "model.bin": "weights" });
  truncateSync(join(at.root, "model.bin"), 40 * 2 ** 20);
  const files = () => snapshot(at.root, /^(\.git|autoresearch\..*)$/);
  const before = files();
  await using model = await startModel([
    { calls: [bash("rm -r data model.bin"), write("bench.sh", "rm -r cache; false"), write(".stop", "EXHAUSTED")] },
    { text: "Tidy up" },
  ]);
  const { stdout, stderr } = await at.cli(
    "autoresearch",
    "--benchmark",
    "bash bench.sh",
    "--metric",
    "ms",
    ...on(model),
  );
  expect(stdout + stderr).toMatch(/data\/, model\.bin, which is not part of the experiment.*It is put back/);
  expect(stdout + stderr).toMatch(/cache\/, which is not part.*rho undo 1 --only 'cache'/);
  await at.cli("undo", "1", "--only", "cache", "--yes");
  expect(files()).toEqual(before);
});
