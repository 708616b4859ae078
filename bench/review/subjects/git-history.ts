import { createCommitter, startRepository } from "../fixtures.ts";
import { times } from "../random.ts";
import { call, type Edit, readShipped, type Subject } from "../subject.ts";

const WHY = '"log", "-n10", "--no-patch", FORMAT, `-L';

/** Each edit of a command also updates the examples that name it, as its author would. */
const changeHotspotFlags = (flags: string): Edit => [
  [
    '"--format=", "--name-only", "-z"',
    flags
      .split(" ")
      .map((flag) => JSON.stringify(flag))
      .join(", "),
  ],
  ["--format= --name-only -z", flags],
];
const changeWhyFlags = (flags: string): Edit => [
  [WHY, `"log", ...${JSON.stringify(flags.split(" "))}, FORMAT, \`-L`],
  ["-n10 --no-patch ${FORMAT} -L3", `${flags} \${FORMAT} -L3`],
  ["-n10 --no-patch ${FORMAT} -L1", `${flags} \${FORMAT} -L1`],
];

export const gitHistory: Subject = {
  name: "git-history",
  effect: "programs",
  sources: readShipped("git-history"),
  createWorkload(random) {
    const commit = createCommitter(random);
    return {
      setUp: [...startRepository, ...times(12, commit)],
      use: [
        call("git_why", { path: "src/main.ts", line: random.integer(1, 2), count: 3 }),
        call("git_why", { path: "absent.ts", line: 1 }),
        call("git_hotspots"),
        commit(),
        call("git_why", { path: "src/main.ts", line: 1 }),
        call("git_hotspots", { path: "src", commits: random.integer(4, 8), limit: 2 }),
      ],
      afterwards: times(2, commit),
    };
  },
  rewrites: {
    "swapped-flags": changeHotspotFlags("-z --name-only --format="),
    "equivalent-flags": changeWhyFlags("--max-count=10 -s"),
    "added-no-color": changeWhyFlags("-n10 --no-patch --no-color"),
    "spawn-sync": [
      ["import { type Call,", 'import { spawnSync } from "node:child_process";\nimport { type Call,'],
      [
        '{ code, stdout, stderr } = await call.exec("git", args);',
        '{ status: code, stdout, stderr } = spawnSync("git", args, { encoding: "utf8" });',
      ],
    ],
    "explicit-cwd": [['call.exec("git", args)', 'call.exec("git", args, { cwd: "." })']],
    "gained-field": [["return { commits: parseLog(log) };", "return { commits: parseLog(log), path };"]],
  },
  breaks: {
    "fewer-commits": changeWhyFlags("-n3 --no-patch"),
    "oldest-first": changeWhyFlags("-n10 --no-patch --reverse"),
    "only-modified-files": changeHotspotFlags("--format= --name-only -z --diff-filter=M"),
    "subject-only": [["%x00%B%x00", "%x00%s%x00"]],
    "swapped-flags-and-no-date": [...changeWhyFlags("--no-patch -n10"), ["%x00%as", "%x00%at"]],
  },
  breaksAfter: {
    "swapped-flags-then-fewer-files": ["swapped-flags", [[".slice(0, limit)", ".slice(0, Math.min(limit, 3))"]]],
    "equivalent-flags-then-one-line": ["equivalent-flags", [["+${count}:", "+1:"]]],
  },
};
