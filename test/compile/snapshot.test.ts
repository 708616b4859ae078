import { expect, test } from "vitest";
import { snapshotFolder } from "../../sandbox/compile/snapshot.ts";
import { MAX } from "../../sandbox/limits.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { problem } from "./support.ts";

function snapshots(files) {
  using project = scratch({}, "my prójèct");
  writeFiles(project.plugins, files);
  return snapshotFolder(project.plugins);
}
const empty = (...paths) => Object.fromEntries(paths.map((path) => [path, ""]));

test("plugins are NAME.ts, NAME.js and NAME/index.ts, and nothing else in the folder", () => {
  const others = [
    ".hidden.ts",
    "_draft.ts",
    "_lib/index.ts",
    "types.d.ts",
    "a.test.ts",
    "a.ts~",
    "README.md",
    "notes/a.md",
    "node_modules/index.js",
  ];
  expect([...snapshots(empty("a.ts", "b.js", "c/index.ts", "d/index.js", ...others)).keys()]).toEqual([
    "a",
    "b",
    "c",
    "d",
  ]);
});

test("a folder's tests, settings, lockfiles and editor files are no part of it", () => {
  const kept = ["a/data/b.json", "a/index.ts", "a/package.json", "a/prompt.md"];
  const left = [
    "index.test.ts",
    ".index.ts.swp",
    ".npmrc",
    "package-lock.json",
    "pnpm-lock.yaml",
    "tsconfig.json",
    "node_modules/b/index.js",
    "logo.png",
  ];
  expect(Object.keys(snapshots(empty(...kept, ...left.map((file) => `a/${file}`))).get("a").sources).sort()).toEqual(
    kept,
  );
});

test("CRLF, a BOM and the form of an accent don't change the source hash, and a letter does", () => {
  const hashOf = (files) => snapshots(files).get("café").sourceHash;
  const clean = hashOf({ "café.ts": "a\nb\n" });
  expect(hashOf({ ["café.ts".normalize("NFD")]: "\uFEFFa\r\nb\r\n" })).toBe(clean);
  expect(hashOf({ "café.ts": "a\nc\n" })).not.toBe(clean);
});

test.each([
  ["two files claim one name", empty("a.js", "a.ts"), "invalid_name", "a.js", "Keep one"],
  ["it has a name that can't be shown", empty("a$b.ts"), "invalid_name", "a$b.ts", "Rename"],
  ["it is called rho", empty("rho.ts"), "invalid_name", "rho.ts", "Rename"],
  ["its folder has no index", empty("a/main.ts"), "no_export", "a/main.ts", "no index.ts"],
  ["it is not UTF-8", { "a.ts": Buffer.from("\uFEFFa", "utf16le") }, "unreadable", "a.ts", "Save it as UTF-8"],
])("a plugin is refused alone when %s", (_, files, code, file, remedy) => {
  expect([...snapshots({ ...files, "z.ts": "" }).values()]).toEqual([
    [problem(code, file, 1, remedy)],
    expect.objectContaining({ name: "z" }),
  ]);
});

test("sources may be 4 MB, in 500 files and folders", () => {
  const sized = (bytes) => snapshots({ "a.ts": " ".repeat(bytes) }).get("a");
  expect(sized(MAX.sourceBytes).name).toBe("a");
  expect(sized(MAX.sourceBytes + 1)).toEqual([problem("too_large", "a.ts", 1, "4 MB")]);
  const counted = (length) => snapshots(empty("a/index.ts", ...Array.from({ length }, (_, n) => `a/${n}.ts`))).get("a");
  expect(counted(MAX.sourceFiles - 2).name).toBe("a");
  expect(counted(MAX.sourceFiles - 1)).toEqual([problem("too_large", expect.any(String), 1, "500 files")]);
});
