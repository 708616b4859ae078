// Checks that imports follow the layers and form no cycle, type-only ones included.
// Usage: node scripts/check-imports.js [FOLDER]
import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { isCallExpression, isIdentifier, isStringLiteralLikeNode } from "typescript/ast";
import { API } from "typescript/sync";
import { filesUnder, ROOT } from "./fresh.js";
import { LAYERS } from "./layers.js";

/** @typedef {import("typescript/ast").Node} Node */

/** @type {Record<string, string[]>} The layers that may import fewer than all those before them. */
const NARROWER = { agent: ["base", "kernel"], frontends: ["base", "kernel", "app"] };

/** @type {Record<string, string>} Packages that only one folder may import. */
const OWNERS = {
  "@earendil-works/pi-ai": "agent/",
  "isolated-vm": "sandbox/worker/",
};

/**
 * @param {string} path
 * @returns {string}
 */
const topFolder = (path) => path.split("/")[0] ?? "";

/**
 * @param {string} file
 * @param {string} target relative to the root, as `file` is
 * @returns {string | undefined} the rule that is broken
 */
function checkFileImport(file, target) {
  const from = topFolder(file);
  const frontEnd = /^frontends\/([^/]+)\//.exec(file)?.[1];
  if (frontEnd && topFolder(target) === from && ![frontEnd, "shared"].includes(target.split("/")[1] ?? "")) {
    return "no front end imports another. Move what they share to frontends/shared/ or app/";
  }
  const before = NARROWER[from] ?? LAYERS.slice(0, Math.max(0, LAYERS.indexOf(from)));
  const allowed = [...before, from];
  if (allowed.includes(topFolder(target)) || target === "bin/locate.js") return undefined;
  if (target === "package.json" && from !== "kernel") return undefined;
  return `${from}/ may import only from ${allowed.map((folder) => `${folder}/`).join(", ")}`;
}

/**
 * @param {string} file
 * @param {string} specifier
 * @returns {string | undefined} the rule that is broken
 */
function checkPackageImport(file, specifier) {
  if (topFolder(file) === "kernel") return "kernel/ imports no package and no Node module";
  if (topFolder(file) === "bin" && !isBuiltin(specifier)) return "bin/ has no dependencies";
  const name = /^(@[^/]+\/)?[^/]+/.exec(specifier)?.[0] ?? specifier;
  if (name === "rho-runtime") return checkFileImport(file, "app/index.ts");
  const owner = OWNERS[name];
  return owner && !file.startsWith(owner) ? `only ${owner} may import ${name}` : undefined;
}

/**
 * TypeScript lists every form of import, also in JSDoc, but leaves out `require()` in a .ts file.
 * @param {import("typescript/ast").SourceFile} source
 * @returns {{ specifier: string, line: number }[]}
 */
function listImports(source) {
  /** @type {Set<Node>} */
  const found = new Set(source.imports);
  /** @param {Node} node */
  const visit = (node) => {
    const isRequire = isCallExpression(node) && isIdentifier(node.expression) && node.expression.text === "require";
    if (isRequire && node.arguments[0]) found.add(node.arguments[0]);
    node.forEachChild(visit);
  };
  visit(source);
  return [...found]
    .filter(isStringLiteralLikeNode)
    .map((node) => ({ specifier: node.text, line: source.text.slice(0, node.end).split("\n").length }));
}

/**
 * A depth-first search. Each import that leads back into the search's own path closes one cycle.
 * @param {Map<string, string[]>} graph the files that each file imports
 * @returns {string[][]} each cycle, starting and ending with the same file
 */
function findCycles(graph) {
  const visited = new Set();
  /**
   * @param {string} file
   * @param {string[]} path
   * @returns {string[][]}
   */
  const visit = (file, path) => {
    if (path.includes(file)) return [[...path.slice(path.indexOf(file)), file]];
    if (visited.has(file)) return [];
    visited.add(file);
    return [...new Set(graph.get(file))].flatMap((target) => visit(target, [...path, file]));
  };
  return [...graph.keys()].flatMap((file) => visit(file, []));
}

const root = resolve(process.argv[2] ?? ROOT);
const files = [...LAYERS, "bin", "plugins"]
  .flatMap((top) => filesUnder(join(root, top)).map((file) => `${top}/${file}`))
  .filter((file) => /\.[cm]?[jt]sx?$/.test(file) && !file.includes("/node_modules/"));

const typescript = new API({ cwd: root });
/** @type {Map<string, string[]>} */
const graph = new Map(files.map((file) => [file, []]));
let violations = 0;
for (const file of files) {
  const path = join(root, file);
  const parsed = typescript.createSourceFile(path, readFileSync(path, "utf8"));
  for (const { specifier, line } of listImports(parsed.sourceFile)) {
    const target = /^[./]/.test(specifier) ? relative(root, resolve(dirname(path), specifier)) : undefined;
    if (target) graph.get(file)?.push(target);
    const rule = target ? checkFileImport(file, target) : checkPackageImport(file, specifier);
    if (!rule) continue;
    console.error(`${file}:${line}: imports "${specifier}", but ${rule}.`);
    violations++;
  }
  parsed.dispose();
}
typescript.close();

for (const cycle of findCycles(graph)) {
  console.error(
    `${cycle[0]}: is in an import cycle: ${cycle.join(" -> ")}. Move what they share to a file of its own.`,
  );
  violations++;
}

console.log(`Checked the imports of ${files.length} files: ${violations} against the rules.`);
if (violations > 0 || files.length === 0) process.exitCode = 1;
