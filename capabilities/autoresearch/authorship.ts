// Tells the agent's changes from everyone else's, in a working tree that a person may be using too.
import { join, relative } from "node:path";
import { denied } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { changesNoFile, fileWritten } from "../unattended/tools.ts";
import { entryAt, isAmong, isSame, type Scan } from "./copies.ts";
import type { Experiment } from "./experiment.ts";
import type { Change, Writer } from "./journal.ts";
import type { Lab } from "./lab.ts";
import { namedBy } from "./naming.ts";
import { rescueUncopied } from "./uncopied.ts";

export const CLAIM_TOOL = "claim_files";
const BEAT_MS = 250;
/** Each is a mount. Past this many, a person's files are still put back if they are changed. */
const MAX_SPARED = 200;
const HOOK = -1;

const wordsOf = (input: Json): string =>
  input && typeof input === "object" ? Object.values(input).map(wordsOf).join(" ") : String(input);

/**
 * A change is the agent's if it came while one of its calls ran, and that call names the file or the agent claims it.
 * Any other is left alone: it is neither committed nor undone.
 */
export class Authorship {
  /** Files that changed while a call ran that doesn't name them. */
  readonly doubts = new Map<string, Change>();
  readonly #lab: Lab;
  readonly #experiment: Experiment;
  #files: Scan["files"];
  /** All that has been ignored in this iteration, so that editing .gitignore makes nothing the agent's. */
  readonly #ignored = new Set<string>();
  /** What holds uncommitted work that isn't the agent's. */
  #persons = new Set<string>();
  #spared: string[] = [];
  readonly #running = new Map<number, Writer>();
  /** All that have run since the last scan began. */
  #writers: Writer[] = [];
  readonly #allWriters: Writer[] = [];
  /** The files that this iteration has had a copy of. */
  readonly #copied = new Set<string>();
  #queue: Promise<unknown> = Promise.resolve();
  #failure: unknown;

  constructor(lab: Lab, experiment: Experiment) {
    this.#lab = lab;
    this.#experiment = experiment;
    this.#files = lab.files;
  }

  /** Follows the agent's calls for as long as `ctx` lasts. */
  follow(ctx: Context): void {
    const beats = setInterval(() => this.#running.size > 0 && this.#lab.journal.beat(), BEAT_MS);
    ctx.defer(() => clearInterval(beats));
    ctx.gate("*", ({ tool, input }, call) => {
      if (changesNoFile(call)) return undefined;
      return this.#inTurn(() => this.#admit(tool, input, call));
    });
    // So that what a person does while the model thinks is never laid at the door of the call before.
    ctx.gateModel(() => this.#queue);
    ctx.on("tool.end", ({ call }) => this.#ended(call));
    ctx.on("tool.refused", ({ call }) => this.#ended(call));
    // A project's hook, such as a formatter, works on what the agent has changed.
    ctx.on("*", ({ type }: { type: string }) => {
      if (type === "hook.end") this.#ended(HOOK);
      if (type === "hook.start") this.#began(HOOK, { words: this.#experiment.names.join(" ") });
    });
  }

  #inTurn(work: () => Promise<unknown>): Promise<unknown> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => undefined);
    return done;
  }

  #began(call: number, writer: Writer): void {
    this.#running.set(call, writer);
    this.#writers.push(writer);
    this.#allWriters.push(writer);
  }

  #ended(call: number): void {
    if (!this.#running.delete(call)) return;
    this.#inTurn(() => this.#settle()).catch((error) => {
      this.#failure ??= error;
    });
  }

  /** Brings the experiment up to date. Throws if some change could not be recorded. */
  async settle(): Promise<void> {
    await this.#inTurn(() => this.#settle());
    if (this.#failure) throw this.#failure;
  }

  /** The uncommitted work that isn't the agent's. */
  async survey(): Promise<string[]> {
    const { git, run, outputs, isLeftOut } = this.#lab;
    const [nested, uncommitted] = await Promise.all([this.#settle(), git.uncommitted()]);
    const own = new Set([...this.#experiment.names, ...this.doubts.keys()]);
    const untracked = new Set(uncommitted.filter((name) => name.endsWith("/")));
    // A folder that the agent has made stays open to it.
    const mixed = new Set([...untracked].filter((folder) => [...own].some((name) => name.startsWith(folder))));
    const inMixed = [...this.#files.keys()].filter((name) => mixed.size > 0 && isAmong(mixed, name));
    const hasFiles = (name: string): boolean =>
      !untracked.has(name) || name === "/" || this.#files.keys().some((file) => file.startsWith(name));
    const persons = [...uncommitted, ...inMixed].filter(
      (name) =>
        !own.has(name) && !mixed.has(name) && !isLeftOut(name) && !isAmong(this.#ignored, name) && hasFiles(name),
    );
    this.#persons = new Set([...persons, ...nested]);
    // The agent may run the benchmark too, which then writes what it always writes.
    const isOutput = (name: string): boolean => [...outputs].some((output) => isAmong(new Set([name]), output));
    this.#spared = persons
      .filter((name) => !isOutput(name))
      .map((name) => join(run.place.root, name).replace(/\/$/, ""))
      .filter((path) => entryAt(path)?.isSymbolicLink() === false)
      .slice(0, MAX_SPARED);
    return persons.filter((name) => !isOutput(name));
  }

  async #admit(tool: string, input: Json, call: Call): Promise<void> {
    const { run, spared, logPath, isLeftOut } = this.#lab;
    const { root, shell } = run.place;
    await this.survey();
    shell.spared = [...spared, ...this.#spared];
    const path = fileWritten(root, input, call);
    const writer: Writer = path === undefined ? { words: wordsOf(input) } : { file: relative(root, path) };
    if (path === logPath) throw denied("Only rho writes the log of experiments.", "Put notes in autoresearch.md.");
    if ("file" in writer && !isLeftOut(writer.file)) this.#requireFree(writer.file);
    if ("words" in writer && tool === "bash" && /\bgit\s+(-\S+\s+)*(clean|stash)\b/.test(writer.words)) {
      throw denied("That would sweep away files that are the user's.", "Delete your own files by name.");
    }
    this.#began(call.id, writer);
    this.#record();
  }

  #requireFree(name: string): void {
    const remedy = "Try a change that leaves it alone.";
    if (this.doubts.has(name)) {
      throw denied(
        `${name} changed while a command of yours ran.`,
        `If the command did that, call ${CLAIM_TOOL} first.`,
      );
    }
    if (isAmong(this.#ignored, name)) throw denied(`git ignores ${name}, so a change to it can't be kept.`, remedy);
    if (isAmong(this.#persons, name) || this.#experiment.contested.has(name))
      throw denied(`${name} holds uncommitted work of the user's.`, remedy);
  }

  /** So that after a kill, the next run finds what a call, the checks or the benchmark had done to others' files. */
  #record(isMeasuring = false): void {
    const writers = [...this.#running.values()];
    const isNamed = namedBy(writers);
    const isAtRisk = (name: string): boolean => this.#isOthers(name) && !(isMeasuring && this.#lab.outputs.has(name));
    const files = [...this.#files].filter(([name]) => isNamed(name) || isAtRisk(name));
    const open = { writers, files, persons: [...this.#persons], ignored: [...this.#ignored] };
    this.#experiment.save({ open: isMeasuring || writers.length > 0 ? open : undefined });
  }

  /** Resolves to the repositories inside the project. */
  async #settle(): Promise<string[]> {
    const [ran, last] = [this.#writers, this.#files];
    this.#writers = [...this.#running.values()];
    const { files, ignored, nested } = await this.#lab.scan();
    const writers = [...ran, ...this.#writers];
    this.#files = files;
    for (const name of ignored) this.#ignored.add(name);
    for (const [name, { copy }] of last) if (copy) this.#copied.add(name);
    const isNamed = namedBy(writers);
    const mayBeAgents = writers.some((writer) => "words" in writer);
    for (const name of new Set([...last.keys(), ...files.keys()])) {
      const change = { name, before: last.get(name), after: files.get(name) };
      if (isSame(change.before, change.after)) continue;
      if (!mayBeAgents && !isNamed(name)) this.#takeAsOthers(name);
      else if (this.#isOthers(name)) this.#guard(change, isNamed(name));
      else if (isNamed(name) && !this.doubts.has(name)) this.#experiment.add(change);
      else this.doubts.set(name, { ...(this.doubts.get(name) ?? change), after: change.after });
    }
    this.#record();
    return nested;
  }

  #isOthers(name: string): boolean {
    return isAmong(this.#ignored, name) || isAmong(this.#persons, name);
  }

  /**
   * The checks and the benchmark run the agent's code, so they are kept from a person's work too. What changes
   * meanwhile may be theirs to write, so it stays open to them from then on, and is only copied.
   */
  async whileMeasuring<T>(measure: (spared: string[]) => Promise<T>): Promise<T> {
    const { spared, written, outputs, run } = this.#lab;
    await this.survey();
    this.#record(true);
    const mayWrite = [...written].map((name) => `${join(run.place.root, name)}/`);
    const closed = this.#spared.filter((path) => !mayWrite.some((other) => other.startsWith(`${path}/`)));
    try {
      return await measure([...spared, ...closed]);
    } finally {
      const [last, { files }] = [this.#files, await this.#lab.scan()];
      for (const name of new Set([...last.keys(), ...files.keys()])) {
        const change = { name, before: last.get(name), after: files.get(name) };
        if (isSame(change.before, change.after) || outputs.has(name) || this.#experiment.names.includes(name)) continue;
        written.add(name);
        if (!this.#isOthers(name)) continue;
        if (change.after) this.#experiment.setAside([{ name, before: change.before }]);
        else this.#experiment.rescue(change, false);
      }
      this.#record();
      await this.rescueUncopied(false);
    }
  }

  /** Treats a person's large files as `#guard` treats the small ones. What the measuring did to them is only named. */
  async rescueUncopied(isAgentsWork: boolean): Promise<void> {
    const isNamed = namedBy(this.#allWriters);
    await rescueUncopied(this.#lab, {
      iteration: this.#experiment.pending.id,
      ignored: this.#ignored,
      isAtRisk: (name) => this.#isOthers(name) && !this.#copied.has(name) && !this.#lab.outputs.has(name),
      putsBack: (name, isDeleted) => isAgentsWork && (isDeleted || isNamed(name)),
    });
    // Or what was put back would pass for the next call's change.
    this.#files = (await this.#lab.scan()).files;
  }

  #takeAsOthers(name: string): void {
    this.doubts.delete(name);
    if (this.#experiment.names.includes(name)) this.#experiment.contested.add(name);
  }

  /** A file that was never the agent's to change has changed while its command ran. */
  #guard(change: Change, isNamed: boolean): void {
    const { name, before, after } = change;
    const { run, outputs } = this.#lab;
    const isIgnored = isAmong(this.#ignored, name);
    if (!before) return;
    // The agent has run the benchmark. Unless git ignores the file, a person may have been the one who wrote it then.
    if (outputs.has(name) && after && (isIgnored || !isNamed)) {
      if (!isIgnored) this.#experiment.setAside([{ name, before }]);
      return;
    }
    const isSpared = this.#spared.some((path) => `${join(run.place.root, name)}/`.startsWith(`${path}/`));
    if (isSpared && this.#lab.isConfined) return; // No command could have, so it was the person.
    const putsBack = isNamed || !after || (!isIgnored && !this.#lab.isConfined);
    const now = this.#experiment.rescue(change, putsBack);
    if (now) this.#files.set(name, now);
  }

  /** Takes those of the doubtful files into the experiment. Gives the names that were not in doubt. */
  claim(names: string[]): string[] {
    const unknown = names.filter((name) => !this.doubts.has(name));
    for (const [name, change] of this.doubts) {
      if (!names.includes(name)) continue;
      this.#experiment.add(change);
      this.doubts.delete(name);
    }
    this.#record();
    return unknown;
  }
}
