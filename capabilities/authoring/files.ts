import { existsSync, mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { writeAtomically } from "../../base/atomic-write.ts";
import { formatBytes } from "../../base/bytes.ts";
import { denied, errorCode, errorMessage, RhoError, tooLarge, toolError } from "../../base/errors.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { requireNoPlaceholder } from "../../base/secrets/placeholders.ts";
import { isSourceFile, isSourceFolder } from "../../sandbox/compile/file-types.ts";
import { MAX } from "../../sandbox/limits.ts";
import type { Reader } from "../files/readers.ts";
import { type PluginSources, summarizePlugins } from "./summary.ts";

/** The source files of the plugins folder, and nothing else, for a model to read and change. */
export class PluginFiles {
  readonly #sources: PluginSources;
  /** The folders of rho's own state. */
  readonly #hidden: readonly string[];
  #queue: Promise<unknown> = Promise.resolve();

  constructor(sources: PluginSources, hidden: readonly string[]) {
    this.#sources = sources;
    this.#hidden = hidden;
  }

  // Boundary: model -> disk. Refuses a path that leaves the plugins folder, passes a link, or isn't a source file.
  #locate(path: string, allowsFolder: boolean): string {
    const { path: folder, root } = this.#sources.folder;
    // Build errors give paths from the project's root, and the model copies them, so those are accepted too.
    const fromRoot = resolve(root, path);
    const file = isWithin(folder, fromRoot) ? fromRoot : resolve(folder, path);
    if (this.#hidden.some((hidden) => isWithin(hidden, file))) {
      throw denied(`${path} is in rho's own state.`, "A person should start rho in a project's folder.");
    }
    const steps = relative(folder, file).split(sep);
    const name = steps.at(-1) ?? "";
    const isSource = steps.every(isSourceFolder) && (isSourceFile(name) || (allowsFolder && /^[^.]+$/.test(name)));
    if (!isWithin(folder, file) || !isSource || path.includes("\0") || realPath(file) !== file) {
      throw denied(
        `${JSON.stringify(path)} is not a plugin's source file.`,
        'Give a path in the plugins folder, through no link, like "word-count.ts" or "word-count/index.ts".',
      );
    }
    return file;
  }

  /** Runs operations one at a time, so that no edit undoes another, and turns a disk error into a failed result. */
  async #withFile<T>(path: string, work: (file: string) => T | Promise<T>, allowsFolder = false): Promise<T> {
    const done = this.#queue.then(() => work(this.#locate(path, allowsFolder)));
    this.#queue = done.catch(() => undefined);
    try {
      return await done;
    } catch (error) {
      if (error instanceof RhoError) throw error;
      const problem = errorCode(error) === "ENOENT" ? `There is no ${path}.` : `${errorMessage(error)}.`;
      throw toolError(problem, "plugin_list shows what is there.");
    }
  }

  read(path: string, reader: Reader): Promise<string> {
    return this.#withFile(path, (file) => {
      const bytes = readIfExists(file);
      if (bytes) reader.sawWhole(file, bytes);
      else reader.sawMissing(file);
      const text = readSource(file);
      return text.replace(/^\uFEFF/, "").replaceAll("\r\n", "\n");
    });
  }

  write(path: string, content: string, reader: Reader): Promise<string> {
    return this.#withFile(path, async (file) => {
      const old = readIfExists(file);
      if (old && !reader.isUpToDate(file, old) && !old.equals(Buffer.from(content)) && !this.#isRejected(file)) {
        reader.requireUpToDate(file, old, this.#displayPath(file), "plugin_read");
      }
      const result = await this.#save(file, old?.toString() ?? "", content);
      reader.sawWhole(file, content);
      return result;
    });
  }

  /** Whether a person rejected the file's current text. If so, it may be overwritten without being read first. */
  #isRejected(file: string): boolean {
    const name = relative(this.#sources.folder.path, file);
    return summarizePlugins(this.#sources).some(({ source, files }) => source === "rejected" && files.includes(name));
  }

  async #save(file: string, before: string, content: string): Promise<string> {
    requireSize(Buffer.byteLength(content));
    // Refuses a redaction placeholder, unless the plugin calls `call.secret`: its examples see a placeholder.
    if (!content.includes(".secret(") || this.#sources.active().head.redactor.text(before) !== before) {
      const remedy = "Change only the text around it, with plugin_edit. A plugin gets a secret from call.secret.";
      requireNoPlaceholder(`The new text for ${this.#displayPath(file)}`, content, remedy, () => before);
    }
    mkdirSync(dirname(file), { recursive: true });
    await writeAtomically(file, content);
    return `Wrote ${this.#displayPath(file)}.`;
  }

  /** Replaces the one occurrence of `old`. The file keeps its line endings, whichever the model used. */
  edit(path: string, old: string, replacement: string, reader: Reader): Promise<string> {
    return this.#withFile(path, async (file) => {
      const text = readSource(file);
      const withFileLineEnds = (part: string): string => part.replace(/\r?\n/g, text.includes("\r\n") ? "\r\n" : "\n");
      const pieces = text.split(withFileLineEnds(old));
      if (pieces.length === 1)
        throw toolError(`${path} doesn't hold that text.`, "Read the file, and copy the text exactly.");
      if (pieces.length > 2) {
        throw toolError(`${path} holds that text ${pieces.length - 1} times.`, "Give more of what is around it.");
      }
      const content = pieces.join(withFileLineEnds(replacement));
      // An edit works on a file that changed since it was read, but doesn't count as having read those changes.
      const wasUpToDate = reader.isUpToDate(file, text);
      const result = await this.#save(file, text, content);
      if (wasUpToDate) reader.sawWhole(file, content);
      return result;
    });
  }

  /** Deletes a file, or a plugin's file or folder if `path` is the plugin's name. */
  delete(path: string): Promise<string> {
    const remove = (given: string): string => {
      const file = ["", ".ts", ".js"].map((end) => given + end).find((one) => existsSync(one)) ?? given;
      rmSync(file, { recursive: true });
      return `Deleted ${this.#displayPath(file)}. An active plugin stays active until its removal is approved.`;
    };
    return this.#withFile(path, remove, true);
  }

  #displayPath(file: string): string {
    return this.#sources.folder.displayPath(relative(this.#sources.folder.path, file));
  }
}

function readIfExists(file: string): Buffer | undefined {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) return undefined;
  requireSize(stats.size);
  return readFileSync(file);
}

function readSource(file: string): string {
  if (!statSync(file).isFile()) throw toolError(`${file} is not a file.`, "plugin_list shows what is there.");
  return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readIfExists(file));
}

function requireSize(bytes: number): void {
  if (bytes > MAX.sourceBytes) throw tooLarge(`A plugin's sources may be ${formatBytes(MAX.sourceBytes)} at most.`);
}
