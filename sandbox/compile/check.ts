// Type-checks a plugin against the contract, and scans its source for things that the guest lacks.
import type { ChildProcess } from "node:child_process";
import { readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import * as ts from "typescript/async";
import { createFileSystemLayer, createFileSystemWithLib } from "typescript/fs";
import { errorMessage } from "../../base/errors.ts";
import { INSTALLATION, packageFolder } from "../../base/installation.ts";
import { type ExampleList, findExampleLists, type ParsedFile } from "./example-places.ts";
import { CODE_FILE, TEXT_ENDINGS } from "./file-types.ts";
import type { Imports } from "./imports.ts";
import { parsePackageName } from "./missing.ts";
import { CompileError, type Fault } from "./problem.ts";
import { isOwnSource } from "./project/import-map.ts";
import { listCheckedFiles } from "./project/types.ts";
import { type Findings, listRuntimeNodes, scan } from "./scan.ts";
import { findEntryFile, PLUGINS_ROOT } from "./snapshot.ts";
import { TYPE_RULES } from "./type-rules.ts";

export type Checked = Findings & { exampleLists: ExampleList[] };

const CHECK_MS = 30_000;
const IDLE_MS = 300_000;
const CONTRACT = "/contract.d.ts";
const TEXT_TYPES = "/text.d.ts";
const TEXT_MODULES = TEXT_ENDINGS.map(
  (end) => `declare module "*.${end}" { const text: string; export default text; }`,
).join("\n");
/** The only files of a package that the checker gets. A package's code is neither checked nor scanned. */
const TYPES_FILE = /\.[cm]?ts$|\/package\.json$/;

const FINDS_TEMP_FOLDER = /\b(tmpdir|TMPDIR)\b/;
const FINDS_BUILD_FILES = /\b(import\.meta\.\w|__dirname\b|__filename\b|require\.resolve\b)/;

/** Errors about an implicit `any` are ignored. Turning `noImplicitAny` off instead would make `[]` a `never[]`. */
const isImplicitAny = (code: number): boolean => (code >= 7005 && code <= 7057) || code === 2683;

/** Whether the error is only that an installed package has no types. Its exports are then `any`. */
function isUntypedPackage({ code, text }: ts.Diagnostic, imports: Imports): boolean {
  const specifier = /'(.+?)'/.exec(text)?.[1] ?? "";
  const link = `/node_modules/${parsePackageName(specifier)}`;
  return (code === 2307 || code === 2882) && imports.tree.links.keys().some((path) => path.endsWith(link));
}

/**
 * Whether the error is about `.default` on a default import. In Node, that is how a module that was compiled to
 * CommonJS is reached. Its types say to leave it out. A plugin may write either.
 */
const isDefaultOfDefault = ({ code, text }: ts.Diagnostic, imports: Imports): boolean =>
  code === 2339 && text.startsWith("Property 'default' ") && imports.stubs.imports.length > 0;

const OPTIONS = {
  ...TYPE_RULES,
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.Preserve,
  jsx: ts.JsxEmit.Preserve,
  customConditions: ["node"],
  moduleDetection: ts.ModuleDetectionKind.Force,
  // With the DOM's types, `response.json()` is `any`, as authors expect. scan.ts reports `document` and the like.
  lib: ["lib.esnext.d.ts", "lib.dom.d.ts"],
  typeRoots: ["/node_modules/@types"],
};

/** The only real folders that the checker can see. Its errors quote what it reads, so it must not follow `../`. */
function findMounts(): Record<string, { target: string; host: true }> {
  const nodeTypes = packageFolder("@types/node");
  return {
    "/node_modules/@types/node": { target: nodeTypes, host: true },
    "/node_modules/undici-types": { target: packageFolder("undici-types", nodeTypes), host: true },
    "/node_modules/typebox": { target: packageFolder("typebox"), host: true },
  };
}

function explain({ text, messageChain = [] }: ts.Diagnostic): string {
  return [text, ...messageChain.slice(0, 1).map(explain)].join(" ");
}

/** Hints for an author who guessed at the contract's API, where TypeScript says only that a member is missing. */
const REMEDIES: [RegExp, string][] = [
  [/ type 'Context'/, "ctx has tool, gate and on. The rest is on `call`, the second argument of run."],
  [
    / type 'Call'/,
    "call has storage, secret, secretValue, exec, tool, signal and progress. For the rest, use Node's modules and globals.",
  ],
  [/ type 'Tool</, "A tool is { name, description, parameters, examples: [{ input, output }], run(input, call) }."],
  [
    / type 'Example'/,
    "An example has input, output or error, and files, written, responses, commands, tools, storage or now.",
  ],
  [/ type 'Permissions'/, "The permissions are read, write, net, secrets, secretValues, exec and tools."],
];

function toFault(diagnostic: ts.Diagnostic, file: string): Fault {
  const text = explain(diagnostic);
  const remedy = REMEDIES.find(([pattern]) => pattern.test(text))?.[1] ?? "Make the types agree, and propose again.";
  const message = `${text.slice(0, 1000)} (TS${diagnostic.code}) ${remedy}`;
  return { code: "type_error", message, file, line: (diagnostic.startPosition?.line ?? 0) + 1 };
}

/** Matches errors that bytes might be in a SharedArrayBuffer. They are ignored, because a guest has none. */
const isAboutSharedBuffer = ({ text, messageChain = [] }: ts.Diagnostic): boolean =>
  /^Type 'SharedArrayBuffer' is (not assignable to|missing .* from) type 'ArrayBuffer'/.test(text) ||
  /type '\w+<ArrayBufferLike>' is not assignable to .*'(BodyInit|BlobPart|BufferSource)\b/i.test(text) ||
  messageChain.some(isAboutSharedBuffer);

const isBlocking = (diagnostic: ts.Diagnostic, imports: Imports): boolean =>
  diagnostic.category === ts.DiagnosticCategory.Error &&
  !isImplicitAny(diagnostic.code) &&
  !isUntypedPackage(diagnostic, imports) &&
  !isDefaultOfDefault(diagnostic, imports) &&
  !isAboutSharedBuffer(diagnostic);

/**
 * Merges TypeScript's faults with those of scan.ts. If both report an unknown name on a line, scan.ts's is kept, since
 * it has a remedy, unless TypeScript says "Did you mean".
 */
function merge(typeFaults: Fault[], missing: Fault[]): Fault[] {
  const isMisspelt = ({ message }: Fault): boolean => message.includes("Did you mean");
  const isUnknownName = ({ message }: Fault): boolean => /^(Cannot find name|No value exists)/.test(message);
  const kept = missing.filter(({ line }) => !typeFaults.some((fault) => fault.line === line && isMisspelt(fault)));
  const isDuplicate = (fault: Fault): boolean => isUnknownName(fault) && kept.some(({ line }) => line === fault.line);
  return [...typeFaults.filter((fault) => !isDuplicate(fault)), ...kept];
}

/** Keeps a TypeScript server running in a child process between checks. Await each `check` before the next. */
export class Checker implements AsyncDisposable {
  readonly #contract = readFileSync(join(INSTALLATION, "sandbox/contract.d.ts"), "utf8");
  readonly #mounts = findMounts();
  #api: ts.API | undefined;
  /** The contract and the standard libraries, parsed once. Each check starts from this, and no plugin is in it. */
  #base: ts.Snapshot | undefined;
  /** The previous check, kept so that its parsed packages stay in the server's cache for the next one. */
  #last: ts.Snapshot | undefined;
  #idle: NodeJS.Timeout | undefined;

  async check(imports: Imports): Promise<Checked> {
    clearTimeout(this.#idle);
    const timeout = Promise.withResolvers<never>();
    const deadline = setTimeout(() => timeout.reject(new Error(`it took over ${CHECK_MS / 1000} seconds`)), CHECK_MS);
    try {
      return await Promise.race([this.#run(imports), timeout.promise]);
    } catch (error) {
      await this[Symbol.asyncDispose]();
      const message = `The type check did not finish: ${errorMessage(error).split("\n")[0]}. Simplify the types, or try again.`;
      throw new CompileError({ code: "check_failed", message, file: findEntryFile(imports.snapshot), line: 1 });
    } finally {
      clearTimeout(deadline);
      this.#keepHostAlive(false);
      this.#idle = setTimeout(() => void this[Symbol.asyncDispose](), IDLE_MS).unref();
    }
  }

  async #run(imports: Imports): Promise<Checked> {
    const { snapshot, tree } = imports;
    const { name, sources } = snapshot;
    this.#api ??= new ts.API({ cwd: "/" });
    this.#base ??= await this.#api.createSnapshot({
      fileSystem: createFileSystemWithLib(
        [
          [CONTRACT, this.#contract],
          [TEXT_TYPES, TEXT_MODULES],
        ],
        { symlinks: this.#mounts },
      ),
      createPrograms: [{ rootFiles: [CONTRACT, TEXT_TYPES], compilerOptions: OPTIONS }],
    });
    // The project's files only lend their types: they are written to the project's own rules.
    const code = Object.keys(sources).filter((file) => CODE_FILE.test(file) && isOwnSource(name, file));
    // Only what the entry file imports is checked, so a stray script in the plugin's folder can't fail it.
    const roots = [findEntryFile({ name, sources }), ...code.filter((file) => file.endsWith(".d.ts"))];
    const files = listCheckedFiles(snapshot);
    const types = tree.listTexts(TYPES_FILE);
    const links = [...tree.links].map(([path, target]) => [path, { target }]);
    const checked = await this.#base.update({
      fileSystem: createFileSystemLayer([...files, ...types], { symlinks: Object.fromEntries(links) }),
      createPrograms: [
        { rootFiles: [CONTRACT, TEXT_TYPES, ...roots.map((file) => PLUGINS_ROOT + file)], compilerOptions: OPTIONS },
      ],
    });
    await this.#last?.dispose();
    this.#last = checked;
    const [program] = checked.operation.createdPrograms;
    const found: Findings = { faults: [], uses: [] };
    const parsed: ParsedFile[] = [];
    for (const file of code) {
      const source = await program.getSourceFile(PLUGINS_ROOT + file);
      if (!source || file.endsWith(".d.ts")) continue;
      const diagnostics = await program.getSemanticDiagnostics(PLUGINS_ROOT + file);
      const { faults, uses } = scan(source, file);
      const typeFaults = diagnostics.filter((d) => isBlocking(d, imports)).map((d) => toFault(d, file));
      found.faults.push(...merge(typeFaults, faults));
      found.uses.push(...uses);
      parsed.push({ file, source, nodes: listRuntimeNodes(source) });
    }
    // Code that may read the build's own files needs no permission for that.
    const mayReadBuild = code.some((file) => FINDS_BUILD_FILES.test(sources[file] ?? ""));
    // Nor does code that may work in its temporary folder.
    const mayUseTemp = code.some((file) => FINDS_TEMP_FOLDER.test(sources[file] ?? ""));
    const unneeded = mayUseTemp ? ["read", "write"] : mayReadBuild ? ["read"] : [];
    const uses = found.uses.filter(({ needs }) => !unneeded.includes(needs));
    return { ...found, uses, exampleLists: findExampleLists(parsed) };
  }

  /** Reaches into TypeScript's client for its process: the API can neither stop a check nor `unref` the server. */
  #server(): ChildProcess | undefined {
    return (this.#api as unknown as { client: { process?: ChildProcess } } | undefined)?.client.process;
  }

  #keepHostAlive(keep: boolean): void {
    const server = this.#server();
    for (const handle of [server, server?.stdin as Socket | undefined, server?.stdout as Socket | undefined]) {
      if (keep) handle?.ref();
      else handle?.unref();
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearTimeout(this.#idle);
    const server = this.#server();
    this.#keepHostAlive(true);
    this.#api = undefined;
    this.#base = undefined;
    this.#last = undefined;
    if (server?.kill("SIGKILL")) await new Promise((resolve) => server.once("exit", resolve));
  }
}
