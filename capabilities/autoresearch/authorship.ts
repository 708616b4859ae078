// Tells the agent's changes from everyone else's, in a working tree that a person may be using too.

import { join, relative } from "node:path";
import pLimit from "p-limit";
import { denied } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { changesNoFile, findWrittenFile } from "../unattended/run.ts";
import { type Change, isAmong, listChanges, type Scan, tryLstat } from "./copies.ts";
import type { Experiment } from "./experiment.ts";
import type { Writer } from "./journal.ts";
import { matchWriters } from "./naming.ts";
import { rescueUncopied } from "./uncopied.ts";
import type { Workspace } from "./workspace.ts";

export const CLAIM_TOOL = "claim_files";
const HEARTBEAT_MS = 250;
/** Each path made read-only costs a mount. The user's files beyond this many stay writable, and are rescued later. */
const MAX_SPARED = 200;
const HOOK_CALL_ID = -1;

const flattenToText = (input: Json): string =>
  input && typeof input === "object" ? Object.values(input).map(flattenToText).join(" ") : String(input);

/**
 * A change is the agent's if it happened during one of its calls, and that call's input names the file or the agent
 * claims it with `claim_files`. Any other change is neither committed nor undone.
 */
export class Authorship {
  /** The files that changed during a call whose input doesn't name them. The agent is asked whether it changed them. */
  readonly doubts = new Map<string, Change>();
  readonly #workspace: Workspace;
  readonly #experiment: Experiment;
  #files: Scan["files"];
  /** Everything that git has ignored at any time in this iteration, so that a .gitignore edit unprotects nothing. */
  readonly #ignored = new Set<string>();
  /** The files and folders that hold uncommitted work which isn't the agent's. */
  #userWork = new Set<string>();
  /** The absolute paths in `#userWork` that are mounted read-only for the agent's commands. */
  #spared: string[] = [];
  readonly #running = new Map<number, Writer>();
  /** The calls that have run since the last scan began. */
  #writers: Writer[] = [];
  readonly #allWriters: Writer[] = [];
  /** The files that a scan has copied in this iteration. Any other can be restored only from a checkpoint. */
  readonly #copied = new Set<string>();
  readonly #enqueue = pLimit(1);
  #failure: unknown;

  constructor(workspace: Workspace, experiment: Experiment) {
    this.#workspace = workspace;
    this.#experiment = experiment;
    this.#files = workspace.files;
  }

  /** Attributes changes to the agent's calls until `ctx` is disposed. */
  follow(ctx: Context): void {
    const beats = setInterval(() => this.#running.size > 0 && this.#workspace.journal.beat(), HEARTBEAT_MS);
    ctx.defer(() => clearInterval(beats));
    ctx.gate("*", ({ tool, input }, call) => {
      if (changesNoFile(call)) return undefined;
      return this.#enqueue(() => this.#beforeCall(tool, input, call));
    });
    // Holds each model request until the scan ends, or the user's edits during it would be blamed on the last call.
    ctx.gateModel(() => this.#enqueue(() => undefined));
    ctx.on("tool.end", ({ call }) => this.#removeWriter(call));
    ctx.on("tool.refused", ({ call }) => this.#removeWriter(call));
    // A project's hook, such as a formatter, counts as a call of the agent's that names the experiment's files.
    ctx.on("*", ({ type }: { type: string }) => {
      if (type === "hook.end") this.#removeWriter(HOOK_CALL_ID);
      if (type === "hook.start") this.#addWriter(HOOK_CALL_ID, { words: this.#experiment.names.join(" ") });
    });
  }

  #addWriter(call: number, writer: Writer): void {
    this.#running.set(call, writer);
    this.#writers.push(writer);
    this.#allWriters.push(writer);
  }

  #removeWriter(call: number): void {
    if (!this.#running.delete(call)) return;
    this.#enqueue(() => this.#settle()).catch((error) => {
      this.#failure ??= error;
    });
  }

  /** Scans for changes, and adds the agent's to the experiment. Throws if an earlier scan failed. */
  async settle(): Promise<void> {
    await this.#enqueue(() => this.#settle());
    if (this.#failure) throw this.#failure;
  }

  /** Finds the user's uncommitted work, updates `#userWork` and `#spared`, and returns the read-only names. */
  async survey(): Promise<string[]> {
    const { git, run, outputs, isLeftOut } = this.#workspace;
    const [nested, uncommitted] = await Promise.all([this.#settle(), git.uncommitted()]);
    const own = new Set([...this.#experiment.names, ...this.doubts.keys()]);
    const untracked = new Set(uncommitted.filter((name) => name.endsWith("/")));
    // An untracked folder with a file of the agent's is protected file by file, so that the agent can add more.
    const mixed = new Set([...untracked].filter((folder) => [...own].some((name) => name.startsWith(folder))));
    const inMixed = [...this.#files.keys()].filter((name) => mixed.size > 0 && isAmong(mixed, name));
    const hasFiles = (name: string): boolean =>
      !untracked.has(name) || name === "/" || this.#files.keys().some((file) => file.startsWith(name));
    const persons = [...uncommitted, ...inMixed].filter(
      (name) =>
        !own.has(name) && !mixed.has(name) && !isLeftOut(name) && !isAmong(this.#ignored, name) && hasFiles(name),
    );
    this.#userWork = new Set([...persons, ...nested]);
    // The benchmark's output files stay writable, because the agent may run the benchmark too.
    const isOutput = (name: string): boolean => [...outputs].some((output) => isAmong(new Set([name]), output));
    const closed = persons.filter((name) => !isOutput(name));
    this.#spared = closed
      .map((name) => join(run.env.root, name).replace(/\/$/, ""))
      .filter((path) => tryLstat(path)?.isSymbolicLink() === false)
      .slice(0, MAX_SPARED);
    return closed;
  }

  async #beforeCall(tool: string, input: Json, call: Call): Promise<void> {
    const { run, spared, logPath, isLeftOut } = this.#workspace;
    const { root, shell } = run.env;
    await this.survey();
    shell.spared = [...spared, ...this.#spared];
    const path = findWrittenFile(root, input, call);
    const writer: Writer = path === undefined ? { words: flattenToText(input) } : { file: relative(root, path) };
    if (path === logPath) throw denied("Only rho writes the log of experiments.", "Put notes in autoresearch.md.");
    if ("file" in writer && !isLeftOut(writer.file)) this.#requireWritable(writer.file);
    if ("words" in writer && tool === "bash" && /\bgit\s+(-\S+\s+)*(clean|stash)\b/.test(writer.words)) {
      throw denied("That would remove files that belong to the user.", "Delete your own files by name.");
    }
    this.#addWriter(call.id, writer);
    this.#saveOpenCalls();
  }

  #requireWritable(name: string): void {
    const remedy = "Try a change that leaves it alone.";
    if (this.doubts.has(name)) {
      throw denied(
        `${name} changed while a command of yours ran.`,
        `If the command did that, call ${CLAIM_TOOL} first.`,
      );
    }
    if (isAmong(this.#ignored, name)) throw denied(`git ignores ${name}, so a change to it can't be kept.`, remedy);
    if (isAmong(this.#userWork, name) || this.#experiment.contested.has(name))
      throw denied(`${name} holds uncommitted work of the user's.`, remedy);
  }

  /** Journals the files that running work could change, so that the next run can undo that work after a kill. */
  #saveOpenCalls(isMeasuring = false): void {
    const writers = [...this.#running.values()];
    const isNamed = matchWriters(writers);
    const isAtRisk = (name: string): boolean =>
      this.#isProtected(name) && !(isMeasuring && this.#workspace.outputs.has(name));
    const files = [...this.#files].filter(([name]) => isNamed(name) || isAtRisk(name));
    const open = { writers, files, persons: [...this.#userWork], ignored: [...this.#ignored] };
    this.#experiment.save({ open: isMeasuring || writers.length > 0 ? open : undefined });
  }

  /** Scans the project and attributes each change. Returns the nested repositories, such as submodules. */
  async #settle(): Promise<string[]> {
    const [ran, last] = [this.#writers, this.#files];
    this.#writers = [...this.#running.values()];
    const { files, ignored, nested } = await this.#workspace.scan();
    const writers = [...ran, ...this.#writers];
    this.#files = files;
    for (const name of ignored) this.#ignored.add(name);
    for (const [name, { copy }] of last) if (copy) this.#copied.add(name);
    const isNamed = matchWriters(writers);
    const mayBeAgents = writers.some((writer) => "words" in writer);
    for (const change of listChanges(last, files)) {
      const { name } = change;
      if (!mayBeAgents && !isNamed(name)) this.#attributeToUser(name);
      else if (this.#isProtected(name)) this.#rescueProtected(change, isNamed(name));
      else if (isNamed(name) && !this.doubts.has(name)) this.#experiment.add(change);
      else this.doubts.set(name, { ...(this.doubts.get(name) ?? change), after: change.after });
    }
    this.#saveOpenCalls();
    return nested;
  }

  #isProtected(name: string): boolean {
    return isAmong(this.#ignored, name) || isAmong(this.#userWork, name);
  }

  /**
   * Runs `measure` with the user's work read-only, since the checks and the benchmark run the agent's code. A file that
   * changes anyway may be their normal output, so it is not restored: its old version is saved, and it stays writable.
   */
  async whileMeasuring<T>(measure: (spared: string[]) => Promise<T>): Promise<T> {
    const { spared, written, outputs, run } = this.#workspace;
    await this.survey();
    this.#saveOpenCalls(true);
    const mayWrite = [...written].map((name) => `${join(run.env.root, name)}/`);
    const closed = this.#spared.filter((path) => !mayWrite.some((other) => other.startsWith(`${path}/`)));
    try {
      return await measure([...spared, ...closed]);
    } finally {
      const [last, { files }] = [this.#files, await this.#workspace.scan()];
      for (const change of listChanges(last, files)) {
        const { name } = change;
        if (outputs.has(name) || this.#experiment.names.includes(name)) continue;
        written.add(name);
        if (!this.#isProtected(name)) continue;
        if (change.after) this.#experiment.setAside([{ name, before: change.before }]);
        else this.#experiment.rescue(change, false);
      }
      this.#saveOpenCalls();
      await this.rescueUncopied(false);
    }
  }

  /** Restores the user's large files from a checkpoint. If `isAgentsWork` is false, it only reports them. */
  async rescueUncopied(isAgentsWork: boolean): Promise<void> {
    const isNamed = matchWriters(this.#allWriters);
    await rescueUncopied(this.#workspace, {
      iteration: this.#experiment.pending.id,
      ignored: this.#ignored,
      isAtRisk: (name) => this.#isProtected(name) && !this.#copied.has(name) && !this.#workspace.outputs.has(name),
      putsBack: (name, isDeleted) => isAgentsWork && (isDeleted || isNamed(name)),
    });
    // Without a new scan, the restored files would look like changes by the next call.
    this.#files = (await this.#workspace.scan()).files;
  }

  #attributeToUser(name: string): void {
    this.doubts.delete(name);
    if (this.#experiment.names.includes(name)) this.#experiment.contested.add(name);
  }

  /** Handles an ignored file, or a person's uncommitted one, that changed while the agent's command ran. */
  #rescueProtected(change: Change, isNamed: boolean): void {
    const { name, before, after } = change;
    const { run, outputs } = this.#workspace;
    const isIgnored = isAmong(this.#ignored, name);
    if (!before) return;
    // A benchmark output, so it stays. Unless git ignores it, the old version may be the user's, so that is saved.
    if (outputs.has(name) && after && (isIgnored || !isNamed)) {
      if (!isIgnored) this.#experiment.setAside([{ name, before }]);
      return;
    }
    const isSpared = this.#spared.some((path) => `${join(run.env.root, name)}/`.startsWith(`${path}/`));
    if (isSpared && this.#workspace.isConfined) return; // It was read-only to commands, so the user changed it.
    const putsBack = isNamed || !after || (!isIgnored && !this.#workspace.isConfined);
    const now = this.#experiment.rescue(change, putsBack);
    if (now) this.#files.set(name, now);
  }

  /** Moves these files from `doubts` into the experiment. Returns the names that were not in doubt. */
  claim(names: string[]): string[] {
    const unknown = names.filter((name) => !this.doubts.has(name));
    for (const [name, change] of this.doubts) {
      if (!names.includes(name)) continue;
      this.#experiment.add(change);
      this.doubts.delete(name);
    }
    this.#saveOpenCalls();
    return unknown;
  }
}
