import type { ChildProcess } from "node:child_process";
import { readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import * as ts from "typescript/async";
import { createFileSystemWithLib } from "typescript/fs";
import { messageOf } from "../../kernel/errors.ts";
import { INSTALLATION, packageFolder } from "../installation.ts";
import { packageNameOf } from "./missing.ts";
import type { Installed } from "./packages/install.ts";
import { type Fault, Refusal } from "./problem.ts";
import { type Findings, scan } from "./scan.ts";
import { CODE_FILE, PLUGINS_ROOT, type Snapshot, TEXT_ENDINGS } from "./snapshot.ts";

const CHECK_MS = 30_000;
const IDLE_MS = 300_000;
const CONTRACT = "/contract.d.ts";
const TEXT_TYPES = "/text.d.ts";
const TEXT_MODULES = TEXT_ENDINGS.map(
  (end) => `declare module "*.${end}" { const text: string; export default text; }`,
).join("\n");
/** All that the checker is given of a package. Its code is neither checked nor scanned. */
const TYPES_FILE = /\.[cm]?ts$|\/package\.json$/;

/** An implicit `any`. `noImplicitAny` stays on: without it, `[]` is a `never[]`. */
const isImplicitAny = (code: number): boolean => (code >= 7005 && code <= 7057) || code === 2683;

/** "Cannot find module", or its types. The bundler has found its code, so its exports are `any`. */
function isUntypedPackage({ code, text }: ts.Diagnostic, installed: Installed | undefined): boolean {
  const specifier = /'(.+?)'/.exec(text)?.[1] ?? "";
  return (code === 2307 || code === 2882) && (installed?.direct.has(packageNameOf(specifier)) ?? false);
}

const OPTIONS = {
  strict: true,
  useUnknownInCatchVariables: false,
  noEmit: true,
  skipLibCheck: true,
  allowJs: true,
  allowImportingTsExtensions: true,
  resolveJsonModule: true,
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.Preserve,
  moduleDetection: ts.ModuleDetectionKind.Force,
  // The DOM's declarations type `response.json()` as everyday code expects. The scan names what a guest lacks.
  lib: ["lib.esnext.d.ts", "lib.dom.d.ts"],
  types: ["node"],
  typeRoots: ["/node_modules/@types"],
};

/** All that the checker can see of this machine. It quotes what it reads, so it must not follow `../`. */
function mounts(): Record<string, { target: string; host: true }> {
  const nodeTypes = packageFolder("@types/node");
  return {
    "/node_modules/@types/node": { target: nodeTypes, host: true },
    "/node_modules/undici-types": { target: packageFolder("undici-types", nodeTypes), host: true },
    "/node_modules/typebox": { target: packageFolder("typebox"), host: true },
  };
}

function explanation({ text, messageChain = [] }: ts.Diagnostic): string {
  return [text, ...messageChain.slice(0, 1).map(explanation)].join(" ");
}

function faultOf(diagnostic: ts.Diagnostic, file: string): Fault {
  const message = `${explanation(diagnostic).slice(0, 1000)} (TS${diagnostic.code}) Make the types agree, and propose again.`;
  return { code: "type_error", message, file, line: (diagnostic.startPosition?.line ?? 0) + 1 };
}

/** TypeScript, kept warm in a process of its own. One check at a time. */
export class Checker implements AsyncDisposable {
  readonly #contract = readFileSync(join(INSTALLATION, "sandbox/contract.d.ts"), "utf8");
  readonly #mounts = mounts();
  #api: ts.API | undefined;
  /** Holds the parsed libraries in the server's cache until the next check has them. */
  #last: ts.Snapshot | undefined;
  #idle: NodeJS.Timeout | undefined;

  async check(snapshot: Snapshot, installed?: Installed): Promise<Findings> {
    clearTimeout(this.#idle);
    const overrun = Promise.withResolvers<never>();
    const deadline = setTimeout(() => overrun.reject(new Error(`it took over ${CHECK_MS / 1000} seconds`)), CHECK_MS);
    try {
      return await Promise.race([this.#run(snapshot, installed), overrun.promise]);
    } catch (error) {
      await this[Symbol.asyncDispose]();
      const message = `The type check did not finish: ${messageOf(error).split("\n")[0]}. Simplify the types, or try again.`;
      throw new Refusal({ code: "check_failed", message });
    } finally {
      clearTimeout(deadline);
      this.#holdsHostOpen(false);
      this.#idle = setTimeout(() => void this[Symbol.asyncDispose](), IDLE_MS).unref();
    }
  }

  async #run({ sources }: Snapshot, installed?: Installed): Promise<Findings> {
    this.#api ??= new ts.API({ cwd: "/" });
    const code = Object.keys(sources).filter((file) => CODE_FILE.test(file));
    const files = Object.entries(sources).map(([file, text]) => [PLUGINS_ROOT + file, text] as const);
    const types = [...(installed?.tree.files ?? [])].flatMap(([path, text]) =>
      text !== undefined && TYPES_FILE.test(path) ? [[path, text] as const] : [],
    );
    const links = [...(installed?.tree.links ?? [])].map(([path, target]) => [path, { target }]);
    const checked = await this.#api.createSnapshot({
      fileSystem: createFileSystemWithLib(
        [...files, ...types, [CONTRACT, this.#contract], [TEXT_TYPES, TEXT_MODULES]],
        { symlinks: { ...Object.fromEntries(links), ...this.#mounts } },
      ),
      createPrograms: [
        { rootFiles: [CONTRACT, TEXT_TYPES, ...code.map((file) => PLUGINS_ROOT + file)], compilerOptions: OPTIONS },
      ],
    });
    await this.#last?.dispose();
    this.#last = checked;
    const [program] = checked.operation.createdPrograms;
    const found: Findings = { faults: [], uses: [] };
    for (const file of code) {
      const [source, diagnostics] = await Promise.all([
        program.getSourceFile(PLUGINS_ROOT + file),
        program.getSemanticDiagnostics(PLUGINS_ROOT + file),
      ]);
      const errors = diagnostics.filter(
        (d) => d.category === ts.DiagnosticCategory.Error && !isImplicitAny(d.code) && !isUntypedPackage(d, installed),
      );
      const { faults, uses } = source && !file.endsWith(".d.ts") ? scan(source, file) : { faults: [], uses: [] };
      // A misspelt name is both a type error and a missing global, and TypeScript's message suggests the right one.
      const typeFaults = errors.map((diagnostic) => faultOf(diagnostic, file));
      found.faults.push(
        ...typeFaults,
        ...faults.filter(({ line }) => !typeFaults.some((fault) => fault.line === line)),
      );
      found.uses.push(...uses);
    }
    return found;
  }

  /** TypeScript's client offers no way to stop a check, or to let the host exit while the server idles. */
  #server(): ChildProcess | undefined {
    return (this.#api as unknown as { client: { process?: ChildProcess } } | undefined)?.client.process;
  }

  #holdsHostOpen(holds: boolean): void {
    const server = this.#server();
    for (const handle of [server, server?.stdin as Socket | undefined, server?.stdout as Socket | undefined]) {
      if (holds) handle?.ref();
      else handle?.unref();
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearTimeout(this.#idle);
    const server = this.#server();
    this.#holdsHostOpen(true);
    this.#api = undefined;
    this.#last = undefined;
    if (server?.kill("SIGKILL")) await new Promise((resolve) => server.once("exit", resolve));
  }
}
