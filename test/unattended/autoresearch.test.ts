import { existsSync, globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { eventually } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { bash, jsonLines, on, promptOf, repository, write } from "./support.ts";

// Each sums 1 to 100, and counts its steps.
const SLOW = "sum=0; for i in $(seq 100); do sum=$((sum + i)); ops=$((ops + 1)); done\n";
const FAST = "sum=$((100 * 101 / 2)); ops=1\n";
const WRONG = "sum=0; ops=0; rm -f untracked.txt\n";
const FLAGS = [
  ...["--benchmark", "bash bench.sh", "--metric", "ops", "--metric-regex", "ops: (\\S+)"],
  ...["--checks", "bash check.sh", "--sleep", "0"],
];

test("autoresearch keeps a speed-up, drops the rest, spares a person's work, and resumes after a kill", async () => {
  using at = repository({
    "sum.sh": SLOW,
    "bench.sh": '. ./sum.sh; echo "ops: $ops"\n',
    "check.sh": ". ./sum.sh; test $sum = 5050\n",
    ".gitignore": ".env\n",
    "staged.txt": "old",
    "unstaged.txt": "old",
    "later.txt": "old",
  });
  const mine = { "staged.txt": "mine", "unstaged.txt": "mine", "untracked.txt": "mine", ".env": "mine" };
  writeFiles(at.root, mine);
  at.git("add", "staged.txt");
  for (const hook of ["pre-commit", "reference-transaction", "post-index-change"])
    writeFileSync(join(at.root, ".git/hooks", hook), `#!/bin/sh\ntouch ${at.base}/hooked\n`, { mode: 0o755 });
  await using model = await startModel([
    { calls: [write("sum.sh", FAST), bash("echo 'Formulas pay.' >> autoresearch.md"), write("unstaged.txt", "agent")] },
    () => {
      writeFiles(at.root, { "later.txt": "mine", "new.txt": "mine" });
      return { text: "Use the formula" };
    },
    {
      calls: [
        write("sum.sh", SLOW),
        write("lib/extra.sh", ""),
        bash("git commit -qam Mine; echo {} >> autoresearch.jsonl; echo x > staged.txt; rm untracked.txt .env"),
      ],
    },
    { text: "Loop | again" },
    { calls: [bash(`echo '${WRONG}' > sum.sh; touch half.txt; sleep 60`)] },
    { calls: [write("sum.sh", WRONG)] },
    { text: "Skip the work" },
    { calls: [write("bench.sh", "echo ops: fast"), write(".stop", "EXHAUSTED\n")] },
    { text: "Tune the benchmark" },
  ]);

  await using killed = at.begin(["autoresearch", ...FLAGS, ...on(model)]);
  await eventually(() => expect(existsSync(join(at.root, "half.txt"))).toBe(true));
  killed.child.kill("SIGKILL");
  expect((await killed.done).stdout).toMatch(/improved 100 → 1 .*100 ┤◆.* 1 ┤ +●.*regressed 1 → 100/s);
  writeFiles(at.root, {
    "after.txt": "mine",
    "autoresearch.jsonl": `${at.read("autoresearch.jsonl")}{"iteration":3,"ti`,
  });

  const { status, stdout } = await at.cli("autoresearch", ...FLAGS, ...on(model), "--output-format", "stream-json");
  expect(jsonLines(stdout).at(-1)).toMatchObject({ success: true, reason: "exhausted", iterations: 2 });
  expect(status).toBe(0);
  expect(existsSync(join(at.base, "hooked"))).toBe(false);
  const log = jsonLines(at.read("autoresearch.jsonl"));
  const [head, start] = at.git("rev-list", "HEAD").split("\n");
  expect(log.map((entry) => [entry.iteration, entry.status, entry.metric_value, entry.commit])).toEqual([
    [0, "baseline", 100, start],
    [1, "improved", 1, head],
    [2, "regressed", 100, null],
    [3, "checks_failed", null, null],
    [4, "benchmark_failed", null, null],
  ]);
  expect(Object.keys(log[1]).join()).toBe("iteration,timestamp,description,metric_value,wall_clock_ms,status,commit");
  expect(log[4].description).toMatch(/changes bench.sh, which the benchmark.*"fast", which is not a number/);
  expect(at.git("show", "--name-only", "--format=%an: %s")).toBe("rho: Use the formula\n\nsum.sh");

  expect(at.git("status", "--porcelain").split("\n")).toEqual([
    " M later.txt",
    "M  staged.txt",
    " M unstaged.txt",
    ...["after.txt", "autoresearch.jsonl", "autoresearch.md", "new.txt", "untracked.txt"].map((name) => `?? ${name}`),
  ]);
  for (const name of [...Object.keys(mine), "later.txt", "new.txt", "after.txt"]) expect(at.read(name)).toBe("mine");
  const undone = globSync(join(at.home, "projects/*/autoresearch/undone/*/after/sum.sh")).sort();
  expect(undone.map((file) => readFileSync(file, "utf8").trim())).toEqual(
    [SLOW, WRONG, WRONG].map((text) => text.trim()),
  );
  expect(at.read("autoresearch.md")).toMatch(/100 ┤◆.*\| Loop \\\| again \|.*## Strategy notes\n\nFormulas pay.\n$/s);
  expect(promptOf(model.requests[7])).toMatch(/Skip the work.*The checks failed.*Formulas pay/);
});

test("what the benchmark did to a person's ignored files before a kill can be had back", async () => {
  using at = repository({ "bench.sh": "true\n", ".gitignore": "*.db\n" });
  writeFiles(at.root, { "deleted.db": "rows", "emptied.db": "more" });
  await using model = await startModel([
    { calls: [write("bench.sh", "rm deleted.db; echo > emptied.db; touch half; sleep 60")] },
    { text: "Tidy up" },
    { calls: [write(".stop", "EXHAUSTED")] },
    { text: "No more" },
  ]);
  const args = ["autoresearch", "--benchmark", "bash bench.sh", "--metric", "ms", "--sleep", "0", ...on(model)];
  await using killed = at.begin(args);
  await eventually(() => expect(existsSync(join(at.root, "half"))).toBe(true));
  killed.child.kill("SIGKILL");
  await killed.done;
  expect(await at.cli(...args)).toMatchObject({ status: 0 });
  const copies = globSync(join(at.home, "projects/*/autoresearch/undone/*/before/*.db")).sort();
  expect(copies.map((file) => readFileSync(file, "utf8"))).toEqual(["rows", "more"]);
});
