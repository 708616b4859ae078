// Checks the direction of imports, type-only ones included. Usage: node scripts/check-imports.js [FOLDER]
import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { isCallExpression, isIdentifier, isStringLiteralLikeNode } from "typescript/ast";
import { API } from "typescript/sync";
import { filesUnder, ROOT } from "./fresh.js";
import { LAYERS } from "./layers.js";

/** @typedef {import("typescript/ast").Node} Node */

/** @type {Record<string, string[]>} The layers that may import fewer than all those before them. */
const NARROWER = { agent: ["kernel"], frontends: ["kernel", "app"] };

/** @type {Record<string, string>} Packages that only one folder may import. */
const OWNERS = {
  "@earendil-works/pi-ai": "agent/",
  "@earendil-works/pi-agent-core": "agent/",
  "isolated-vm": "sandbox/worker/",
};

/**
 * @param {string} path
 * @returns {string}
 */
const topOf = (path) => path.split("/")[0] ?? "";

/**
 * @param {string} file
 * @param {string} target relative to the root, as `file` is
 * @returns {string | undefined} the rule that is broken
 */
function judgeFile(file, target) {
  const from = topOf(file);
  const before = NARROWER[from] ?? LAYERS.slice(0, Math.max(0, LAYERS.indexOf(from)));
  const allowed = [...before, from];
  if (allowed.includes(topOf(target)) || target === "bin/locate.js") return undefined;
  if (target === "package.json" && from !== "kernel") return undefined;
  return `${from}/ may import only from ${allowed.map((folder) => `${folder}/`).join(", ")}`;
}

/**
 * @param {string} file
 * @param {string} specifier
 * @returns {string | undefined} the rule that is broken
 */
function judgePackage(file, specifier) {
  if (topOf(file) === "kernel") return "kernel/ imports no package and no Node module";
  if (topOf(file) === "bin" && !isBuiltin(specifier)) return "bin/ has no dependencies";
  const name = /^(@[^/]+\/)?[^/]+/.exec(specifier)?.[0] ?? specifier;
  if (name === "rho-runtime") return judgeFile(file, "app/index.ts");
  const owner = OWNERS[name];
  return owner && !file.startsWith(owner) ? `only ${owner} may import ${name}` : undefined;
}

/**
 * TypeScript lists every form of import, also in JSDoc, but leaves out `require()` in a .ts file.
 * @param {import("typescript/ast").SourceFile} source
 * @returns {{ specifier: string, line: number }[]}
 */
function importsOf(source) {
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

const root = resolve(process.argv[2] ?? ROOT);
const files = [...LAYERS, "bin", "plugins"]
  .flatMap((top) => filesUnder(join(root, top)).map((file) => `${top}/${file}`))
  .filter((file) => /\.[cm]?[jt]sx?$/.test(file) && !file.includes("/node_modules/"));

const typescript = new API({ cwd: root });
let violations = 0;
for (const file of files) {
  const path = join(root, file);
  const parsed = typescript.createSourceFile(path, readFileSync(path, "utf8"));
  for (const { specifier, line } of importsOf(parsed.sourceFile)) {
    const rule = /^[./]/.test(specifier)
      ? judgeFile(file, relative(root, resolve(dirname(path), specifier)))
      : judgePackage(file, specifier);
    if (!rule) continue;
    console.error(`${file}:${line}: imports "${specifier}", but ${rule}.`);
    violations++;
  }
  parsed.dispose();
}
typescript.close();

console.log(`Checked the imports of ${files.length} files: ${violations} against the rules.`);
if (violations > 0 || files.length === 0) process.exitCode = 1;
