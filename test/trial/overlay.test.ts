import { lstatSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Redactor } from "../../base/secrets/redactor.ts";
import { changesIn, SHOWN } from "../../generations/trial/changes.ts";
import { OverlaidFiles } from "../../generations/trial/files.ts";
import { needsOf } from "../../generations/trial/needs.ts";
import { Observer } from "../../generations/trial/observer.ts";
import { WHOLE_PROJECT } from "../../generations/trial/reach.ts";
import { performFile } from "../../sandbox/effects/files/disk.ts";
import { Overlay } from "../../sandbox/effects/files/overlay.ts";
import { NO_PERMISSIONS } from "../../sandbox/permissions.ts";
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
  symlinkSync("../b", join(made.root, "a/link"));
  symlinkSync("../top", join(made.root, "a/shortcut"));
  return made;
}

function world({ root, home }, permissions) {
  const observer = new Observer(WHOLE_PROJECT);
  const plugin = { name: "probe", permissions: { ...NO_PERMISSIONS, ...permissions } };
  const rules = observer.rules(plugin, { root, hidden: [home], readOnly: [] });
  const overlay = new Overlay();
  const files = new OverlaidFiles(rules, overlay);
  return {
    onDisk: (effect, payload) => performFile(rules, effect, payload),
    overlaid: (effect, payload) => files.perform(effect, payload),
    changes: () => changesIn(overlay, root, new Redactor(new Map())),
    needs: () => needsOf(plugin.permissions, observer.seen),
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
  readdirSync(join(root, folder)).reduce((all, name) => {
    const path = join(folder, name);
    const stats = lstatSync(join(root, path));
    if (stats.isDirectory()) return Object.assign(all, contentsOf(root, path));
    return Object.assign(all, { [path]: stats.isFile() ? readFileSync(join(root, path), "utf8") : "a link" });
  }, {});

const SEEDS = 25;

test("any run of file effects answers as it does on disk, changes nothing, and is reported as what it would change", async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    using real = project();
    using tried = project();
    const effects = effectsFor(seed * 7919, 60);
    const trial = world(tried, PERMISSIONS);
    const before = contentsOf(tried.root);

    expect(await answers(trial.overlaid, effects, tried.root)).toEqual(
      await answers(world(real, PERMISSIONS).onDisk, effects, real.root),
    );
    expect(contentsOf(tried.root)).toEqual(before);
    const after = contentsOf(real.root);
    const changed = Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
    expect((await trial.changes()).files.map(({ file, status }) => [file, status])).toEqual(
      changed.sort().map((path) => [path, !before[path] ? "added" : !after[path] ? "removed" : "changed"]),
    );
  }
});

test("the smallest permissions give the same answers as the declared ones", async () => {
  using tried = project();
  for (let seed = 1; seed <= SEEDS * 4; seed++) {
    const effects = effectsFor(seed * 104_729, 6);
    const trial = world(tried, PERMISSIONS);
    const declared = await answers(trial.overlaid, effects, tried.root);
    const { smallest } = trial.needs();
    expect(await answers(world(tried, smallest).overlaid, effects, tried.root), JSON.stringify(smallest)).toEqual(
      declared,
    );
  }
});

test("the diff leaves out what is not text, and stops at its limit of files", async () => {
  using tried = project({ "out/image": new Uint8Array([0, 255]), "out/same": "as before" });
  const trial = world(tried, PERMISSIONS);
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
