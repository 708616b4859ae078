// A package's code is not bundled: the guest loads it from the build's files, as Node would. For each import of a
// package, the bundle gets a stub that calls guest/lib/loader.ts.
import { posix } from "node:path";
import type { ImportKind, OnLoadResult } from "esbuild";
import { orUndefined } from "../../base/fallback.ts";
import { readClause, readSyntax } from "../modules/syntax.ts";
import { OWN_NAMESPACE, type Place } from "../place.ts";
import { BUILD_ROOT } from "../protocol.ts";
import { TEXT_FILE } from "./file-types.ts";
import { toVirtualPath } from "./own-files.ts";
import type { PackageTree } from "./packages/tree.ts";

export const STUB_NAMESPACE = "package";

/** An import of a package's file by one of the plugin's own. */
export interface PackageImport {
  /** The real path of the imported file, in the tree. */
  path: string;
  kind: ImportKind;
  place: Place;
}

/** Lists what an ES module exports. The list is open if the module passes on all the exports of another kind. */
function listExports(tree: PackageTree, entry: string): { names: Set<string>; isOpen: boolean } {
  const found = { names: new Set<string>(), isOpen: false };
  const files = new Set([entry]);
  for (const path of files) {
    const code = tree.readText(path);
    const { imports, exports, isModule } = readSyntax(code);
    found.isOpen ||= !isModule;
    for (const { n: name } of exports) if (path === entry || name !== "default") found.names.add(name);
    for (const statement of imports.filter((one) => one.d === -1 && readClause(code, one) === "*")) {
      const next = orUndefined(() => tree.resolver.resolve(posix.dirname(path), statement.n ?? "", "import"));
      if (next?.startsWith("/")) files.add(next);
      else found.isOpen = true;
    }
  }
  return found;
}

/** Maps a stub's one line to the import that it stands for, so that an error while a package loads has a place. */
function mapTo({ file, line }: Place): string {
  // The mapping is in base 64 VLQ: five bits for each digit, lowest first, after a sign bit.
  const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const encode = (value: number): string =>
    value < 32 ? `${DIGITS[value]}` : DIGITS[32 + (value % 32)] + encode(value >> 5);
  const map = { version: 3, sources: [`${OWN_NAMESPACE}:${file}`], mappings: `AA${encode((line - 1) * 2)}A` };
  return `\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}`;
}

export class PackageStubs {
  readonly imports: PackageImport[] = [];
  readonly #stubs = new Map<string, OnLoadResult>();
  readonly #tree: PackageTree;

  constructor(tree: PackageTree) {
    this.#tree = tree;
  }

  /** Returns the stub's path. The path starts with the name that messages show, and a space follows that. */
  add(request: PackageImport): string {
    const { path, kind, place } = request;
    this.imports.push(request);
    const addStub = (role: string, contents: string, loader: "js" | "text" = "js"): string => {
      const name = `${this.#tree.describe(path)} (${role}, for ${place.file}:${place.line})`;
      this.#stubs.set(name, { contents: loader === "js" ? contents + mapTo(place) : contents, loader });
      return name;
    };
    const call = (method: string): string =>
      `__rho.loader().${method}(${JSON.stringify(BUILD_ROOT + path)}, ${JSON.stringify(BUILD_ROOT + toVirtualPath(place.file))})`;
    if (TEXT_FILE.test(path)) return addStub("text", this.#tree.readText(path), "text");
    if (kind === "require-call") return addStub("required", `module.exports = ${call("requirePackage")};`);

    const members = JSON.stringify(addStub("members", `module.exports = ${call("importPackage")};`));
    if (!this.#isEsModule(path))
      return addStub("imported", `export * from ${members}; export { default } from ${members};`);
    // The names are spelt out, so that esbuild reports an import of one that the module lacks.
    const { names, isOpen } = listExports(this.#tree, path);
    const evaluated = JSON.stringify(addStub("evaluated", `await ${call("evaluatePackage")};`));
    const named = `export { ${[...names].map((name) => JSON.stringify(name)).join(", ")} } from ${members};`;
    return addStub("imported", `import ${evaluated}; ${named} ${isOpen ? `export * from ${members};` : ""}`);
  }

  #isEsModule(path: string): boolean {
    const format = this.#tree.resolver.findFormat(path);
    if (format !== "ambiguous") return format === "module";
    const code = this.#tree.readText(path);
    return /(^|[;}/])[ \t]*(import|export)\b[\s{*"']/m.test(code) && readSyntax(code).isModule;
  }

  load(name: string): OnLoadResult | undefined {
    return this.#stubs.get(name);
  }
}
