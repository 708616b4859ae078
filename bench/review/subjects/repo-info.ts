import { createCode, createCommitter, startRepository } from "../fixtures.ts";
import { times } from "../random.ts";
import { call, type Edit, readPlugin, type Subject, write } from "../subject.ts";

const RUN = 'programs.execFileSync("git", args, ';
const DIFF = 'const changed = git("diff", "--numstat", "--no-renames", since).map((line) => line.split("\\t"));';
const UNTRACKED = 'const untracked = git("ls-files", "--others", "--exclude-standard");';
const throughShell: Edit = [[RUN, "programs.execSync(`git ${args.map((arg) => `'${arg}'`).join(\" \")}`, "]];

export const repoInfo: Subject = {
  name: "repo-info",
  effect: "programs",
  sources: readPlugin("repo-info"),
  createWorkload(random) {
    const commit = createCommitter(random);
    const versions = times(6, () => `1.${random.integer(8, 11)}.${random.integer(0, 2)}`);
    return {
      setUp: [...startRepository, ...times(8, commit)],
      use: [
        call("repo_log"),
        call("repo_log", { ref: "absent" }),
        call("repo_log", { ref: "--all" }),
        write({ "lib/index.ts": createCode(random, 5), "notes.txt": "Later\n", "scratch.tmp": "" }),
        call("repo_changes"),
        commit(),
        write({ "notes.txt": null, "scratch.tmp": null }),
        call("repo_changes", { since: `HEAD~${random.integer(2, 4)}` }),
        call("repo_sort_versions", { versions: [...versions, "1.9.0", "1.10.0", "1.9.0"] }),
      ],
      afterwards: times(2, commit),
    };
  },
  rewrites: {
    "exec-for-exec-file": throughShell,
    "swapped-flags": [['"--no-merges", `-n${count}`', '`-n${count}`, "--no-merges"']],
    "short-flag": [['"--others"', '"-o"']],
    "no-pager": [[RUN, 'programs.execFileSync("git", ["--no-pager", ...args], ']],
    "reordered-commands": [
      [DIFF, ""],
      [UNTRACKED, `${UNTRACKED}\n${DIFF}`],
    ],
    "other-separator": [
      ["%h|%an|%s", "%h%x09%an%x09%s"],
      ['line.split("|")', 'line.split("\\t")'],
    ],
    "joined-flags": [['["-V", "-r", "-u"]', '["-Vru"]']],
    "sorts-without-program": [
      [
        'const { stdout } = await call.exec("sort", ["-V", "-r", "-u"], { stdin: versions.join("\\n") });',
        'const stdout = [...new Set(versions)].sort((a, b) => b.localeCompare(a, "en", { numeric: true })).join("\\n");',
      ],
    ],
  },
  breaks: {
    "sorts-as-text": [['"-V", ', ""]],
    "other-stdin": [["stdin: versions.join", "stdin: versions.map((one) => `v${one}`).join"]],
    "lists-ignored-files": [[', "--exclude-standard"', ""]],
    "staged-changes-only": [['"--numstat", ', '"--numstat", "--cached", ']],
    "shell-and-email": [...throughShell, ["%an", "%ae"]],
    "cuts-subject": [['subject.join("|")', "subject[0]"]],
  },
  breaksAfter: { "swapped-flags-then-cuts-subject": ["swapped-flags", [['subject.join("|")', "subject[0]"]]] },
};
