import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Redactor } from "../../base/secrets/redactor.ts";
import { diffOverlay, SHOWN } from "../../generations/trial/changes.ts";
import { DISK } from "../../sandbox/effects/files/disk.ts";
import { files } from "../../sandbox/effects/files/files.ts";
import { Overlay } from "../../sandbox/effects/files/overlay.ts";
import { FileRules } from "../../sandbox/effects/files/rules.ts";
import { Observer } from "../../sandbox/effects/observer.ts";
import { findNeeds, NO_PERMISSIONS } from "../../sandbox/permissions.ts";
import { performFile } from "../support/effects.ts";
import { scratch } from "../support/scratch.ts";

const FILES = { "a/one": "1\n", "a/sub/two": "2\n", "b/one": "3\n", "b/.key": "4\n", "out/one": "5\n", top: "6\n" };
const PERMISSIONS = { read: ["a/**", "b/**", "c/**", "top"], write: ["a/**", "b/**", "c/**", "out/**", "spare/**"] };
const PATHS = [".", "top", "nowhere", "b/.key", "a/link", "a/link/one", "a/shortcut", "../outside"].concat(
  ["a", "b", "c", "out"].flatMap((top) =>
    ["", "/one", "/one/", "/sub", "/sub/two", "/one/under"].map((rest) => top + rest),
  ),
);

function project(files = FILES) {
  const made = scratch(files);
  if (files !== FILES) return made;
  fs.symlinkSync("../b", join(made.root, "a/link"));
  fs.symlinkSync("../top", join(made.root, "a/shortcut"));
  return made;
}

function filesIn({ root, home }, permissions) {
  const plugin = { name: "probe", permissions: { ...NO_PERMISSIONS, ...permissions } };
  const [bounds, observer, overlay] = [{ root, hidden: [home], readOnly: [] }, new Observer(), new Overlay(DISK)];
  const inTrial = files.trial({ plugin, bounds, observer, overlay, reach: () => true });
  return {
    onDisk: (effect, payload) => performFile(new FileRules(plugin, bounds), { ...effect, payload }),
    overlaid: (effect, payload) => inTrial({ ...effect, payload }, {}),
    changes: () => diffOverlay(overlay, root, new Redactor(new Map())),
    needs: () => findNeeds(plugin.permissions, observer),
  };
}

function effectsFor(seed, count) {
  const next = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed;
  };
  const pick = (list) => list[next() % list.length];
  const flag = () => pick([true, false]);
  const kinds = [
    () => ({ op: "fs.read", text: true }),
    () => ({ op: "fs.write", append: flag(), exclusive: pick([true, false, false]) }),
    () => ({ op: "fs.write", append: false, exclusive: false }),
    () => ({ op: "fs.stat", follow: flag() }),
    () => ({ op: "fs.list" }),
    () => ({ op: "fs.realpath" }),
    () => ({ op: "fs.mkdir", recursive: flag() }),
    () => ({ op: "fs.remove", as: pick(["unlink", "rmdir", "rm"]), recursive: flag(), force: flag() }),
    () => ({ op: "fs.rename", to: pick(PATHS) }),
  ];
  return Array.from({ length: count }, () => ({ ...pick(kinds)(), path: pick(PATHS) }));
}

/** A refusal of a whole folder names whichever entry came first, so only its code is compared. */
async function answers(perform, effects, root) {
  const all = [];
  for (const [index, effect] of effects.entries()) {
    const answer = await perform(effect, `write ${index}\n`).catch((error) => error.fields?.message ?? error.code);
    const { kind, size } = answer.value ?? {};
    const shown = kind ? { kind, size: kind === "file" && size } : answer;
    all.push(`${JSON.stringify(effect)} ${JSON.stringify(shown).replaceAll(root, "ROOT")}`);
  }
  return all;
}

const contentsOf = (root, folder = "") =>
  fs.readdirSync(join(root, folder)).reduce((all, name) => {
    const path = join(folder, name);
    const stats = fs.lstatSync(join(root, path));
    if (stats.isDirectory()) return Object.assign(all, contentsOf(root, path));
    return Object.assign(all, { [path]: stats.isFile() ? fs.readFileSync(join(root, path), "utf8") : "a link" });
  }, {});

const SEEDS = 25;

test("any run of file effects answers as it does on disk, changes nothing, and is reported as what it would change", async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    using real = project();
    using tried = project();
    const effects = effectsFor(seed * 7919, 60);
    const trial = filesIn(tried, PERMISSIONS);
    const before = contentsOf(tried.root);

    expect(await answers(trial.overlaid, effects, tried.root)).toEqual(
      await answers(filesIn(real, PERMISSIONS).onDisk, effects, real.root),
    );
    expect(contentsOf(tried.root)).toEqual(before);
    const after = contentsOf(real.root);
    const changed = Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
    expect((await trial.changes()).files.map(({ file, status }) => [file, status])).toEqual(
      changed.sort().map((path) => [path, !before[path] ? "added" : !after[path] ? "removed" : "changed"]),
    );
  }
});

/** The same effect through Node itself. */
function inNode(root, { op, path, to, payload, ...options }) {
  const at = `${root}/${path}`;
  if (op === "fs.read") return fs.readFileSync(at, "utf8");
  if (op === "fs.write")
    fs.writeFileSync(at, payload, { flag: (options.append ? "a" : "w") + (options.exclusive ? "x" : "") });
  else if (op === "fs.stat") (options.follow ? fs.statSync : fs.lstatSync)(at);
  else if (op === "fs.list") fs.readdirSync(at);
  else if (op === "fs.realpath") fs.realpathSync.native(at);
  else if (op === "fs.mkdir") fs.mkdirSync(at, options);
  else if (op === "fs.rename") fs.renameSync(at, `${root}/${to}`);
  else if (options.as === "rm") return fs.promises.rm(at, { recursive: options.recursive, force: options.force });
  else (options.as === "unlink" ? fs.unlinkSync : fs.rmdirSync)(at);
}

test("any run of file effects that is allowed works or fails as it does in Node", async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    using real = project();
    using ours = project();
    const { overlaid } = filesIn(ours, PERMISSIONS);
    for (const drawn of effectsFor(seed * 7919, 60)) {
      // With a slash at its end, a path can be wrong in two ways at once, and either error may be named.
      if (drawn.path.endsWith("/") || drawn.to?.endsWith("/")) continue;
      // The guest sends these options only with rm.
      const effect = drawn.as && drawn.as !== "rm" ? { ...drawn, recursive: false, force: false } : drawn;
      const got = await overlaid(effect, "text").then(
        ({ payload }) => payload,
        (error) => error.fields?.code ?? error.code,
      );
      if (got === "denied") continue;
      const expected = await Promise.try(() => inNode(real.root, { ...effect, payload: "text" })).catch(
        ({ code }) => code,
      );
      // So can a rename, whose source is missing and whose target lies under a file.
      if (effect.op === "fs.rename" && got === "ENOENT" && expected === "ENOTDIR") continue;
      expect(got, `seed ${seed}: ${JSON.stringify(effect)}`).toBe(expected);
    }
  }
});

test("the smallest permissions give the same answers as the declared ones", async () => {
  using tried = project();
  for (let seed = 1; seed <= SEEDS * 4; seed++) {
    const effects = effectsFor(seed * 104_729, 6);
    const trial = filesIn(tried, PERMISSIONS);
    const declared = await answers(trial.overlaid, effects, tried.root);
    const { smallest } = trial.needs();
    expect(await answers(filesIn(tried, smallest).overlaid, effects, tried.root), JSON.stringify(smallest)).toEqual(
      declared,
    );
  }
});

test("the diff leaves out what is not text, and stops at its limit of files", async () => {
  using tried = project({ "out/image": new Uint8Array([0, 255]), "out/same": "as before" });
  const trial = filesIn(tried, PERMISSIONS);
  const write = (path, content) => trial.overlaid({ op: "fs.write", path, append: false, exclusive: false }, content);
  await write("out/image", new Uint8Array([255, 0, 1]));
  await write("out/large", "x".repeat(SHOWN.fileBytes * 2));
  await write("out/same", "as before");
  for (let index = 0; index < SHOWN.files; index++) await write(`out/z${index}`, "z");
  const { files, moreFiles } = await trial.changes();
  expect(files.slice(0, 3)).toEqual([
    { file: "out/image", status: "changed", diff: "Not shown as text: 2 bytes → 3 bytes" },
    { file: "out/large", status: "added", diff: "Not shown as text: nothing → 2 MB" },
    { file: "out/z0", status: "added", diff: "@@ -0,0 +1,1 @@\n+z" },
  ]);
  expect([files.length, moreFiles]).toEqual([SHOWN.files, 2]);
});
