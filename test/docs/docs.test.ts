import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createProgram } from "../../frontends/program.ts";
import { LAYERS } from "../../scripts/layers.js";

const ROOT = join(import.meta.dirname, "../..");
const read = (file: string) => readFileSync(join(ROOT, file), "utf8");
const pages = globSync(["*.md", "docs/**/*.md"], { cwd: ROOT });

test("every link leads to a page, and to a heading that it has", () => {
  const anchors = (page) =>
    [...read(page).matchAll(/^#+ (.+)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!http)([^)#\s]*)#?([^)\s]*)\)/g)].map(([, file, anchor]) => ({
      page,
      file,
      anchor,
    })),
  );
  const broken = links.filter(({ page, file, anchor }) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchors(target).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(20);
  expect(broken).toEqual([]);
});

test("every error code has an entry on the page of error codes", () => {
  const sources = globSync(`{${LAYERS}}/**/*.ts`, { cwd: ROOT }).filter((file) => !file.startsWith("sandbox/guest"));
  const codes = new Set(
    sources.flatMap((file) =>
      [...read(file).matchAll(/(?:RhoError\(|\bcode[:=] ?)"([a-z_]+)"/g)].map(([, code]) => code),
    ),
  );
  const entries = read("docs/reference/errors.md")
    .match(/^\| `[^|]+/gm)
    .join("");
  expect(codes.size).toBeGreaterThan(40);
  expect([...codes].filter((code) => !entries.includes(`\`${code}\``))).toEqual([]);
});

test("every npm script that the contributor's pages name exists", () => {
  const text = ["README.md", "CONTRIBUTING.md", "docs/reference/performance.md"].map(read).join("\n");
  const named = new Set([...text.matchAll(/npm run ([\w:-]+)/g)].map(([, name]) => name));
  expect(named).toContain("bench");
  expect(Object.keys(JSON.parse(read("package.json")).scripts)).toEqual(expect.arrayContaining([...named]));
});

test("every command is in the reference", () => {
  const names = createProgram({}).commands.map((command) => command.name());
  expect(names).toContain("propose");
  expect(
    names.filter((name) => !new RegExp(`\`rho (\\w+\\\\\\|)?${name}\\b`).test(read("docs/reference/commands.md"))),
  ).toEqual([]);
});

test("the index lists every page", () => {
  const index = read("docs/README.md");
  const unlisted = globSync("*/*.md", { cwd: join(ROOT, "docs") }).filter((page) => !index.includes(`(${page})`));
  expect(unlisted).toEqual([]);
});

test("every path that CONTRIBUTING.md names exists", () => {
  const paths = read("CONTRIBUTING.md").match(/(?<=`)(?!dist\/)[\w.-]+\/[\w./-]*(?=`)/g);
  expect(paths).toContain("kernel/capability.ts");
  expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});
