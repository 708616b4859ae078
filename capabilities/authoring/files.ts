import { existsSync, mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { writeAtomically } from "../../base/atomic-write.ts";
import { formatBytes } from "../../base/bytes.ts";
import { denied, errorCode, errorMessage, RhoError, tooLarge } from "../../base/errors.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { requireNoPlaceholder } from "../../base/secrets/placeholders.ts";
import { isSourceFile, isSourceFolder } from "../../sandbox/compile/snapshot.ts";
import { MAX } from "../../sandbox/limits.ts";
import type { Reader } from "../files/readers.ts";
import { type PluginSources, standings } from "./standing.ts";

const refused = (problem: string, remedy: string): RhoError => new RhoError("tool_error", { problem, remedy });

/** The source files of the plugins folder, and nothing else, for a model to read and change. */
export class PluginFiles {
  readonly #sources: PluginSources;
  /** The folders of rho's own state. */
  readonly #hidden: readonly string[];
  #turn: Promise<unknown> = Promise.resolve();

  constructor(sources: PluginSources, hidden: readonly string[]) {
    this.#sources = sources;
    this.#hidden = hidden;
  }

  // Boundary: model -> disk. The model picks the path, and a repository can hold links.
  #locate(path: string, kind: "file" | "file or folder" = "file"): string {
    const { path: folder, root } = this.#sources.folder;
    // Problems give paths from the project's root, so those are taken too.
    const fromRoot = resolve(root, path);
    const file = isWithin(folder, fromRoot) ? fromRoot : resolve(folder, path);
    if (this.#hidden.some((hidden) => isWithin(hidden, file))) {
      throw denied(`${path} is in rho's own state.`, "A person should start rho in a project's folder.");
    }
    const steps = relative(folder, file).split(sep);
    const name = steps.at(-1) ?? "";
    const isSource = steps.every(isSourceFolder) && (isSourceFile(name) || (kind !== "file" && /^[^.]+$/.test(name)));
    if (!isWithin(folder, file) || !isSource || path.includes("\0") || realPath(file) !== file) {
      throw denied(
        `${JSON.stringify(path)} is not a plugin's source file.`,
        'Give a path in the plugins folder, through no link, like "word-count.ts" or "word-count/index.ts".',
      );
    }
    return file;
  }

  /** One at a time, so that no edit undoes another. A failure of the disk is an answer, not a crash of the tool. */
  async #onDisk<T>(path: string, work: () => T | Promise<T>): Promise<T> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => undefined);
    try {
      return await done;
    } catch (error) {
      if (error instanceof RhoError) throw error;
      const problem = errorCode(error) === "ENOENT" ? `There is no ${path}.` : `${errorMessage(error)}.`;
      throw refused(problem, "plugin_list shows what is there.");
    }
  }

  #text(file: string): string {
    const stats = statSync(file);
    if (!stats.isFile()) throw refused(`${file} is not a file.`, "plugin_list shows what is there.");
    requireSize(stats.size);
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(file));
  }

  read(path: string, reader: Reader): Promise<string> {
    return this.#onDisk(path, () => {
      const file = this.#locate(path);
      const bytes = bytesIfAny(file);
      if (bytes) reader.knows(file, bytes);
      else reader.sawNone(file);
      return this.#text(file)
        .replace(/^\uFEFF/, "")
        .replaceAll("\r\n", "\n");
    });
  }

  write(path: string, content: string, reader: Reader): Promise<string> {
    return this.#onDisk(path, async () => {
      const file = this.#locate(path);
      const old = bytesIfAny(file);
      if (old && !reader.isUpToDate(file, old) && !old.equals(Buffer.from(content)) && !this.#isRejected(file)) {
        reader.requireUpToDate(file, old, this.#shown(file), "plugin_read");
      }
      const answer = await this.#save(file, old?.toString() ?? "", content);
      reader.knows(file, content);
      return answer;
    });
  }

  /** A person has seen the source as it is now and turned it down, so it holds no change of theirs that should stay. */
  #isRejected(file: string): boolean {
    const name = relative(this.#sources.folder.path, file);
    return standings(this.#sources).some(({ source, files }) => source === "rejected" && files.includes(name));
  }

  async #save(file: string, before: string, content: string): Promise<string> {
    requireSize(Buffer.byteLength(content));
    // An example may expect what `call.secret` gives, which is a placeholder.
    if (!content.includes(".secret(") || this.#sources.active().head.redactor.text(before) !== before) {
      const remedy = "Change only the text around it, with plugin_edit. A plugin gets a secret from call.secret.";
      requireNoPlaceholder(`The new text for ${this.#shown(file)}`, content, remedy, () => before);
    }
    mkdirSync(dirname(file), { recursive: true });
    await writeAtomically(file, content);
    return `Wrote ${this.#shown(file)}.`;
  }

  /** The file keeps its line ends, whichever the model used. */
  edit(path: string, old: string, replacement: string, reader: Reader): Promise<string> {
    return this.#onDisk(path, async () => {
      const file = this.#locate(path);
      const text = this.#text(file);
      const asSaved = (part: string): string => part.replace(/\r?\n/g, text.includes("\r\n") ? "\r\n" : "\n");
      const pieces = text.split(asSaved(old));
      if (pieces.length === 2) {
        const content = pieces.join(asSaved(replacement));
        // An edit keeps what others changed elsewhere in the file, and the caller has still not seen that.
        const wasUpToDate = reader.isUpToDate(file, text);
        const answer = await this.#save(file, text, content);
        if (wasUpToDate) reader.knows(file, content);
        return answer;
      }
      throw pieces.length === 1
        ? refused(`${path} doesn't hold that text.`, "Read the file, and copy the text exactly.")
        : refused(`${path} holds that text ${pieces.length - 1} times.`, "Give more of what is around it.");
    });
  }

  /** A plugin's name stands for its file or its folder. */
  delete(path: string): Promise<string> {
    return this.#onDisk(path, () => {
      const given = this.#locate(path, "file or folder");
      const file = ["", ".ts", ".js"].map((end) => given + end).find((one) => existsSync(one)) ?? given;
      rmSync(file, { recursive: true });
      return `Deleted ${this.#shown(file)}. An active plugin stays active until its removal is approved.`;
    });
  }

  #shown(file: string): string {
    return this.#sources.folder.displayPath(relative(this.#sources.folder.path, file));
  }
}

function bytesIfAny(file: string): Buffer | undefined {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) return undefined;
  requireSize(stats.size);
  return readFileSync(file);
}

function requireSize(bytes: number): void {
  if (bytes > MAX.sourceBytes) throw tooLarge(`A plugin's sources may be ${formatBytes(MAX.sourceBytes)} at most.`);
}
