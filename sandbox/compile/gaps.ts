import type { Metafile } from "esbuild";
import { byName } from "../../base/text.ts";
import type { Place } from "../place.ts";
import type { Fault } from "./problem.ts";

// Packages often name a module that they never use in a guest: behind a try, a test for Node, or an export that the
// plugin leaves out. So such an import becomes a module that throws, and is refused only if it is sure to be reached.

/** An import in a package that a guest can't satisfy. */
export interface Gap {
  /** The bundler's id of the file that has the import. */
  importer: string;
  specifier: string;
  /** The cause, and the remedy. */
  why: string;
  isNodeModule: boolean;
  /** It runs whenever its importer does. */
  isStatic: boolean;
}

export const GAP_NAMESPACE = "gap";

/** A package that can't work often can't for many reasons. The one with the shortest chain speaks for them. */
export function onePerImport(faults: Fault[]): Fault[] {
  const steps = ({ facts }: Fault): number => facts?.importDepth ?? 0;
  const groups = Map.groupBy(faults, (it) => (it.code === "unsupported_package" ? `${it.file}:${it.line}` : it));
  return [...groups.values()].flatMap((group) => group.toSorted((a, b) => steps(a) - steps(b)).slice(0, 1));
}

/** Who imports whom, to show how a plugin comes to need something. */
export class ImportGraph {
  /** The name that an author knows a file by. */
  readonly describe: (id: string) => string;
  readonly #imports = new Map<string, Map<string, string>>();
  readonly #gaps = new Map<string, Gap>();
  readonly #entry: string;
  readonly #placeOf: (id: string, specifier: string) => Place | undefined;

  /** `placeOf` finds an import in one of the plugin's own files. */
  constructor(
    entry: string,
    describe: (id: string) => string,
    placeOf: (id: string, specifier: string) => Place | undefined,
  ) {
    this.#entry = entry;
    this.describe = describe;
    this.#placeOf = placeOf;
  }

  addImport(importer: string, specifier: string, imported: string): void {
    this.#imports.set(importer, (this.#imports.get(importer) ?? new Map()).set(specifier, imported));
  }

  /** Returns the message that the module in its place throws, which is also that module's path. */
  addGap(gap: Gap): string {
    const message = `Cannot find module '${gap.specifier}' from ${this.describe(gap.importer)}`;
    this.#gaps.set(message, { ...gap, isStatic: gap.isStatic || (this.#gaps.get(message)?.isStatic ?? false) });
    return message;
  }

  /** The static gaps that the bundler could not leave out. */
  faultsIn({ outputs }: Metafile): Fault[] {
    const kept = Object.assign({}, ...Object.values(outputs).map(({ inputs }) => inputs));
    const reached = this.#sortedGaps().filter(
      ([path, gap]) => gap.isStatic && kept[`${GAP_NAMESPACE}:${path}`]?.bytesInOutput,
    );
    return reached.map(([, gap]) => this.#faultOfGap(gap));
  }

  /** The gap behind a failure to load or to pass an example, if there is one. */
  faultBehind(failure: string): Fault | undefined {
    const found = this.#sortedGaps().find(([message]) => failure.includes(message));
    return found && this.#faultOfGap(found[1]);
  }

  /** The gap that the bundler found outside any try. */
  faultAt(importer: string, complaint: string): Fault {
    const gap = this.#gaps
      .values()
      .find((gap) => gap.importer === importer && complaint.includes(`"${gap.specifier}"`));
    return gap ? this.#faultOfGap(gap) : this.#fault(importer, [], `${complaint}. Use another package or version.`);
  }

  #sortedGaps(): [string, Gap][] {
    return [...this.#gaps].sort(([a], [b]) => byName(a, b));
  }

  #faultOfGap({ importer, specifier, why, isNodeModule }: Gap): Fault {
    const fault = this.#fault(importer, [specifier], why, this.#placeOf(importer, specifier));
    return { ...fault, facts: { ...fault.facts, lacksNodeModule: isNodeModule } };
  }

  #fault(file: string, last: string[], why: string, own?: Place): Fault {
    const { ids, place } = this.#chainTo(file);
    const chain = [...ids.map(this.describe), ...last].join(" -> ");
    return {
      code: "unsupported_package",
      message: `A package can't run in a plugin: ${chain}. ${why}`,
      ...(own ?? place),
      facts: { importDepth: ids.length + last.length },
    };
  }

  /** A shortest way from the entry to a file, and where on it the plugin's own files end. */
  #chainTo(file: string): { ids: string[]; place?: Place } {
    const chains = new Map<string, { ids: string[]; place?: Place }>([[this.#entry, { ids: [this.#entry] }]]);
    for (const [id, { ids, place }] of chains) {
      if (id === file) break;
      for (const [specifier, next] of [...(this.#imports.get(id) ?? [])].sort(([a], [b]) => byName(a, b))) {
        if (!chains.has(next)) chains.set(next, { ids: [...ids, next], place: this.#placeOf(id, specifier) ?? place });
      }
    }
    return chains.get(file) ?? { ids: [file] };
  }
}
