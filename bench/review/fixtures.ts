// Made-up repositories for the workloads.
import { PEOPLE, type Random, times } from "./random.ts";
import { type Change, git, write } from "./subject.ts";

const FOLDERS = ["src", "src/core", "src/ui", "lib", "docs"];

export const createCode = (random: Random, lines: number): string =>
  times(lines, () => (random.integer(0, 9) === 0 ? "\n" : `${random.words(random.integer(1, 16))}\n`)).join("");

/** A file has about 8 KB. */
export function createTree(random: Random, count: number): Record<string, string> {
  const files = times(count, (index) => [
    `${FOLDERS[index % FOLDERS.length]}/${random.words(1)}-${index}${random.pick([".ts", ".ts", ".py", ".md"])}`,
    createCode(random, random.integer(60, 260)),
  ]);
  return Object.fromEntries(files);
}

/** Each call of the result gives one more commit. Every commit changes src/main.ts, and one other file. */
export function createCommitter(random: Random): () => Change {
  const main = times(8, () => random.words(3));
  let day = 0;
  return () => {
    main[day % 4] = `${random.words(3)} ${day}`;
    const other = `${random.pick(["src", "lib"])}/${random.pick(["a", "b", "é c"])}.ts`;
    const message = `Fix ${random.words(2)}${day % 3 === 0 ? " | again" : ""}\n\nBecause of ${random.words(4)}.`;
    const steps = [
      write({ "src/main.ts": `${main.join("\n")}\n`, [other]: createCode(random, random.integer(3, 12)) }),
      git(["add", "src", "lib"]),
      git(["commit", "-m", message], random.pick(PEOPLE), day++),
    ];
    return (root) => {
      for (const step of steps) step(root);
    };
  };
}

export const startRepository: Change[] = [
  write({ ".gitignore": ".rho\nrho.lock\n*.tmp\n", "lib/index.ts": "export {};\n" }),
  git(["init", "--initial-branch=main", "--template="]),
  git(["add", ".gitignore"]),
];
