// esbuild plugins that fit packages to the host's bundle.
import { readFileSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { ROOT } from "./fresh.js";
import { LAYERS } from "./layers.js";

/** A call of one of pi-ai's wrappers around `import()`, with a file of its own. */
const HIDDEN_IMPORT = /\b(?:importOAuthModule|importNodeOnlyApi)\("(\.\/[\w-]+)\.ts"\)/g;

/**
 * pi-ai hides its imports of sign-in flows and of Bedrock from bundlers, for the sake of browsers. They would be looked
 * for beside the bundle. As plain imports, they become chunks that load on first use.
 * @type {import("esbuild").Plugin}
 */
export const visibleImports = {
  name: "visible-imports",
  setup(bundler) {
    bundler.onLoad({ filter: /pi-ai.dist.*\.js$/ }, ({ path }) => {
      const source = readFileSync(path, "utf8");
      if (!source.includes("import.meta.url")) return undefined;
      const contents = source.replace(HIDDEN_IMPORT, 'import("$1.js")');
      if (contents !== source) return { contents };
      return { errors: [{ text: `${path} finds files in a way that scripts/host-plugins.js doesn't know.` }] };
    });
  },
};

/**
 * The catalog of models is a megabyte of JSON, which V8 reads several times faster as JSON than as JavaScript.
 * @type {import("esbuild").Plugin}
 */
export const catalogAsJson = {
  name: "catalog-as-json",
  setup(bundler) {
    bundler.onLoad({ filter: /pi-ai.dist.*\.json$/ }, ({ path }) => {
      const compact = JSON.stringify(JSON.parse(readFileSync(path, "utf8")));
      return { contents: `export default /* @__PURE__ */ JSON.parse(${JSON.stringify(compact)});`, loader: "js" };
    });
  },
};

/**
 * TypeScript's client is bundled, and its binary is installed. The file that finds the binary starts from its own place.
 * @type {import("esbuild").Plugin}
 */
export const installedTypeScript = {
  name: "installed-typescript",
  setup(bundler) {
    const place = 'new URL("lib/getExePath.js", import.meta.resolve("typescript/package.json")).href';
    bundler.onLoad({ filter: /typescript.lib.getExePath\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replaceAll("import.meta.url", place),
    }));
  },
};

/** What pi-tui makes as it loads, and the one method that it calls on each. */
const COSTLY = [
  { made: /(?<=const graphemeSegmenter = ).*(?=;)/, method: "segment" },
  { made: /(?<=const wordSegmenter = ).*(?=;)/, method: "segment" },
  { made: /(?<=const rgiEmojiRegex = ).*(?=;)/, method: "test" },
];

/**
 * pi-tui's segmenters and its pattern for every emoji take tens of milliseconds to make. Now each waits for its first use.
 * @type {import("esbuild").Plugin}
 */
export const lazyUnicode = {
  name: "lazy-unicode",
  setup(bundler) {
    bundler.onLoad({ filter: /pi-tui.dist.utils\.js$/ }, ({ path }) => {
      let contents = readFileSync(path, "utf8");
      for (const { made, method } of COSTLY) {
        if (!made.test(contents)) return { errors: [{ text: `${path} no longer has ${made}.` }] };
        contents = contents.replace(made, (value) => {
          // A pattern that is written as a literal is checked when the file is parsed.
          const late = value.startsWith("/") ? `new RegExp(${JSON.stringify(value.slice(1, -2))}, "v")` : value;
          return `{ ${method}(text) { return (this.made ??= ${late}).${method}(text); } }`;
        });
      }
      return { contents };
    });
  },
};

/**
 * @param {string} path
 * @returns {string} relative to the root, with forward slashes
 */
const inProject = (path) => relative(ROOT, path).replaceAll(sep, "/");

/** @param {string} path */
const isOurs = (path) => LAYERS.includes(inProject(path).split("/")[0] ?? "");

/**
 * A CommonJS module that looks each export up on first use. esbuild keeps the prototype of what it imports, and reads
 * an imported name wherever the code uses it.
 * @param {string} name
 * @returns {string}
 */
const standInFor = (name) => `module.exports = Object.create(new Proxy({}, {
  get(_, key, importer) {
    if (key === "__esModule") return undefined;
    const value = process.getBuiltinModule(${JSON.stringify(name)})[key];
    Object.defineProperty(importer, key, { value });
    return value;
  },
}));`;

/**
 * An import of one of Node's modules loads it at once, and runs all its getters, which load much more: web streams for
 * `fs`, WebCrypto for `crypto`. In rho's own files and in commander, a module now loads when it is first used.
 * So import names from it: its default export has its properties, but can't be called or listed.
 * @type {import("esbuild").Plugin}
 */
export const lazyBuiltins = {
  name: "lazy-builtins",
  setup(bundler) {
    bundler.onResolve({ filter: /^node:/ }, ({ kind, importer, path }) => {
      const applies = isOurs(importer) || /^(bin|node_modules\/commander)\//.test(inProject(importer));
      if (!applies || kind !== "import-statement") return undefined;
      return { namespace: "builtin", path };
    });
    bundler.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: path === "node:process" ? "module.exports = process;" : standInFor(path),
    }));
  },
};

/**
 * These CommonJS modules are each one function, which most commands never call. Now each runs at its first call, so
 * rho's files can use none of its properties.
 * @type {import("esbuild").Plugin}
 */
export const lazyFunctions = {
  name: "lazy-functions",
  setup(bundler) {
    bundler.onResolve({ filter: /^(pino|semver\/functions\/.*)$/ }, ({ importer, namespace, path }) =>
      namespace === "file" && isOurs(importer) ? { namespace: "function", path } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "function" }, ({ path }) => ({
      contents: `export default (...args) => require(${JSON.stringify(path)})(...args);`,
      resolveDir: ROOT,
    }));
  },
};

/** These run in a process or a thread of their own, without the rest of rho. */
const APART = /\/(warden|html-thread)\.ts$/;

/**
 * esbuild makes a chunk for each set of lazy modules that share a file, which would cut what every start loads into
 * some eighty files. If each lazy module imports all of that, it stays together.
 * @type {import("esbuild").Plugin}
 */
export const fewChunks = {
  name: "few-chunks",
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, importer, path, resolveDir }) => {
      if (kind !== "dynamic-import" || !isOurs(importer) || APART.test(importer) || APART.test(path)) return undefined;
      return { namespace: "lazy", path: inProject(resolve(resolveDir, path)) };
    });
    bundler.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => {
      const shared = ["app/app.ts", ...(path.startsWith("frontends/") ? ["frontends/main.ts"] : [])];
      const imports = shared.map((file) => `import "./${file}";`).join("");
      return { contents: `${imports} export * from "./${path}";`, resolveDir: ROOT };
    });
  },
};

/**
 * Once bundled, a CommonJS package that is imported lazily has only its default export. Tests that run the source can't
 * see that, so the build refuses any other use.
 * @param {import("esbuild").Metafile} metafile
 * @returns {void}
 */
export function requireDefaultImports({ inputs }) {
  for (const [file, { imports }] of Object.entries(inputs)) {
    if (!isOurs(resolve(ROOT, file))) continue;
    for (const { kind, path, original } of imports) {
      if (kind !== "dynamic-import" || inputs[path]?.format !== "cjs") continue;
      const lines = readFileSync(resolve(ROOT, file), "utf8").split("\n");
      const line = lines.findIndex(
        (text) => text.includes(`import("${original}")`) && !/\b(default|typeof)\b/.test(text),
      );
      if (line >= 0) throw new Error(`${file}:${line + 1}: "${original}" is CommonJS. Take its default export.`);
    }
  }
}
