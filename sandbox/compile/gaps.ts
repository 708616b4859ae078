import type { Metafile } from "esbuild";
import { byName } from "../../base/text.ts";
import { OWN_NAMESPACE, type Place } from "../place.ts";
import type { PackageTree } from "./packages/tree.ts";
import type { Fault } from "./problem.ts";
import { findEntryFile, findWord, type Snapshot } from "./snapshot.ts";

// A "gap" is an import that a guest can't satisfy, such as `node:net`. Packages often have one that never runs: inside
// a try, behind a test for Node, or for an export that the plugin doesn't use. So a gap becomes a module that throws,
// and the plugin is rejected only if that module is sure to run.

export interface Gap {
  /** The bundler's id of the file that has the import. */
  importer: string;
  specifier: string;
  /** The cause, and the remedy. */
  why: string;
  isNodeModule: boolean;
  /** Whether it is an import statement, which runs whenever the importing file does. */
  isStatic: boolean;
}

export const GAP_NAMESPACE = "gap";

/** Keeps one `unsupported_package` fault for each line of the plugin: the one with the shortest chain of imports. */
export function keepOnePerImport(faults: Fault[]): Fault[] {
  const steps = ({ facts }: Fault): number => facts?.importDepth ?? 0;
  const groups = Map.groupBy(faults, (it) => (it.code === "unsupported_package" ? `${it.file}:${it.line}` : it));
  return [...groups.values()].flatMap((group) => group.toSorted((a, b) => steps(a) - steps(b)).slice(0, 1));
}

/** Added to paths in `"type": "module"` packages, since esbuild applies Node's default-import rules only to ".mjs". */
export const AS_MODULE = "?.mjs";

/** The bundler's id of a file is `NAMESPACE:PATH`. */
const idToPath = (id: string): string => id.slice(id.indexOf(":") + 1).replace(AS_MODULE, "");

/** Records which file imports which, to show the chain that leads from a plugin to a gap. */
export class ImportGraph {
  readonly #imports = new Map<string, Map<string, string>>();
  readonly #gaps = new Map<string, Gap>();
  readonly #snapshot: Snapshot;
  readonly #packages: PackageTree | undefined;

  constructor(snapshot: Snapshot, packages: PackageTree | undefined) {
    this.#snapshot = snapshot;
    this.#packages = packages;
  }

  /** Turns the bundler's id of a file into a name for messages, such as `yaml@2.0.0/index.js`. */
  readonly describe = (id: string): string => this.#packages?.describe(idToPath(id)) ?? idToPath(id);

  addImport(importer: string, specifier: string, imported: string): void {
    this.#imports.set(importer, (this.#imports.get(importer) ?? new Map()).set(specifier, imported));
  }

  /** Returns the message that the gap's stub module throws. The message also serves as the stub's path. */
  addGap(gap: Gap): string {
    const message = `Cannot find module '${gap.specifier}' from ${this.describe(gap.importer)}`;
    this.#gaps.set(message, { ...gap, isStatic: gap.isStatic || (this.#gaps.get(message)?.isStatic ?? false) });
    return message;
  }

  /** Reports the gaps that are sure to run: import statements whose stub is still in the bundle after tree shaking. */
  findBundledGaps({ outputs }: Metafile): Fault[] {
    const kept = Object.assign({}, ...Object.values(outputs).map(({ inputs }) => inputs));
    const reached = this.#sortedGaps().filter(
      ([path, gap]) => gap.isStatic && kept[`${GAP_NAMESPACE}:${path}`]?.bytesInOutput,
    );
    return reached.map(([, gap]) => this.#gapToFault(gap));
  }

  /** Reports the gap that caused a failed load or example, if one did. */
  explainFailure(failure: string): Fault | undefined {
    const found = this.#sortedGaps().find(([message]) => failure.includes(message));
    return found && this.#gapToFault(found[1]);
  }

  /** Turns esbuild's error in a package into a fault. Usually the package requires `net` or the like outside a try. */
  explainBundlerError(importer: string, complaint: string): Fault {
    const gap = this.#gaps
      .values()
      .find((gap) => gap.importer === importer && complaint.includes(`"${gap.specifier}"`));
    return gap
      ? this.#gapToFault(gap)
      : this.#createFault(importer, [], `${complaint}. Use another package or version.`);
  }

  #sortedGaps(): [string, Gap][] {
    return [...this.#gaps].sort(([a], [b]) => byName(a, b));
  }

  #gapToFault({ importer, specifier, why, isNodeModule }: Gap): Fault {
    const fault = this.#createFault(importer, [specifier], why, this.#findImport(importer, specifier));
    return { ...fault, facts: { ...fault.facts, lacksNodeModule: isNodeModule } };
  }

  #createFault(file: string, last: string[], why: string, own?: Place): Fault {
    const { ids, place } = this.#findChain(file);
    const chain = [...ids.map(this.describe), ...last].join(" -> ");
    return {
      code: "unsupported_package",
      message: `A package can't run in a plugin: ${chain}. ${why}`,
      ...(own ?? place),
      facts: { importDepth: ids.length + last.length },
    };
  }

  /** Finds the line of an import, if `id` is one of the plugin's own files. */
  #findImport(id: string, specifier: string): Place | undefined {
    if (!id.startsWith(`${OWN_NAMESPACE}:`)) return undefined;
    return findWord(this.#snapshot.sources, idToPath(id), new RegExp(`["'\`]${RegExp.escape(specifier)}["'\`]`));
  }

  /** Finds a shortest chain of imports from the entry to `file`, and the plugin's own last import on that chain. */
  #findChain(file: string): { ids: string[]; place?: Place } {
    const entry = `${OWN_NAMESPACE}:${findEntryFile(this.#snapshot)}`;
    const chains = new Map<string, { ids: string[]; place?: Place }>([[entry, { ids: [entry] }]]);
    for (const [id, { ids, place }] of chains) {
      if (id === file) break;
      for (const [specifier, next] of [...(this.#imports.get(id) ?? [])].sort(([a], [b]) => byName(a, b))) {
        if (!chains.has(next))
          chains.set(next, { ids: [...ids, next], place: this.#findImport(id, specifier) ?? place });
      }
    }
    return chains.get(file) ?? { ids: [file] };
  }
}
