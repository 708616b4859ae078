// Gives programs the build's files. Only a guest sees BUILD_ROOT, so a command that names it gets a copy in the call's
// temporary folder instead. The copy comes from the approved build, never from the plugin's folder.
import { mkdir, rename, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { promisify } from "node:util";
import { zstdDecompress } from "node:zlib";
import { errorCode } from "../../../base/errors.ts";
import { CHUNK_BYTES, type Extent, type FileIndex, type Listing } from "../../modules/stored-files.ts";
import { BUILD_ROOT, TEMP_ROOT } from "../../protocol.ts";
import type { Bounds } from "../files/rules.ts";
import { TempFolder } from "../files/temp-folder.ts";
import type { BuildContent, EffectContext } from "../handler.ts";
import type { Command } from "./command.ts";

const COPY_NAME = ".rho-build";
/** Where programs see the copy. */
export const BUILD_COPY: string = `${TEMP_ROOT}/${COPY_NAME}`;

/** Matches BUILD_ROOT where it starts a path, as in `--config=/rho-build/a` and `-I/rho-build`, but not `./rho-build`. */
const BUILD_PATH = new RegExp(String.raw`(?<=^|[^\w./-]|file://|(?:^|\s)-\w)${BUILD_ROOT}(?![\w.-])`, "g");

const decompress = promisify(zstdDecompress);

/** Each call makes one copy at most. */
const copies = new WeakMap<TempFolder, Promise<void>>();

/** Keeps only the last chunk, so read extents in order. */
function createReader({ chunks }: FileIndex, { readChunk }: BuildContent): (extent: Extent) => AsyncGenerator<Buffer> {
  let last: { index: number; bytes: Buffer } | undefined;
  return async function* ([start, size]) {
    for (let at = start; at < start + size; at += CHUNK_BYTES - (at % CHUNK_BYTES)) {
      const index = Math.floor(at / CHUNK_BYTES);
      if (last?.index !== index) {
        const chunk = readChunk?.(chunks[index] ?? "") ?? new Uint8Array();
        last = { index, bytes: await decompress(chunk, { maxOutputLength: CHUNK_BYTES }) };
      }
      yield last.bytes.subarray(at % CHUNK_BYTES, start + size - index * CHUNK_BYTES);
    }
  };
}

// Boundary: package -> host. A package picks its files' names, and none may lead out of the copy.
function* walk(listing: Listing, folder: string): Generator<[path: string, entry: Listing[string]]> {
  for (const [name, entry] of Object.entries(listing)) {
    if (/^\.{0,2}$|[/\0]/.test(name)) continue;
    yield [join(folder, name), entry];
    if (typeof entry === "object" && !Array.isArray(entry)) yield* walk(entry, join(folder, name));
  }
}

/** `node_modules` may be taken, and so may a name that differs only in case. */
function ignoreIfTaken(error: unknown): void {
  if (errorCode(error) !== "EEXIST") throw error;
}

// Boundary: plugin -> host. A running program could plant links in the call's folder, so the files are written in
// another and moved in whole. The build's own links come last, so nothing is written through one.
async function writeCopy(index: FileIndex, bounds: Bounds, { build, temp, signal }: EffectContext): Promise<void> {
  const read = createReader(index, build);
  const listing: Listing = JSON.parse(Buffer.concat(await Array.fromAsync(read(index.listing))).toString());
  const staging = new TempFolder();
  try {
    const root = join(staging.open(bounds), COPY_NAME);
    const files: [string, Extent][] = [];
    const links: [string, string][] = [];
    await mkdir(root);
    for (const [path, entry] of walk(listing, root)) {
      signal.throwIfAborted();
      if (Array.isArray(entry)) files.push([path, entry]);
      else if (typeof entry === "string") links.push([path, relative(dirname(path), join(root, entry))]);
      else await mkdir(path).catch(ignoreIfTaken);
    }
    // A build keeps no modes, so any file may be a script.
    for (const [path, extent] of files.sort(([, a], [, b]) => a[0] - b[0]))
      await writeFile(path, read(extent), { mode: 0o755, signal });
    // Node looks here after the plugin's own packages.
    links.push([join(root, "node_modules"), join(bounds.root, "node_modules")]);
    for (const [path, target] of links) await symlink(target, path).catch(ignoreIfTaken);
    await rename(root, join(temp.share(bounds), COPY_NAME));
  } finally {
    await staging.remove();
  }
}

/** If the command names any of the build's files, copies them all, and returns a command that names the copy. */
export async function placeBuildFiles<T extends Command>(
  command: T,
  bounds: Bounds,
  context: EffectContext,
): Promise<T> {
  const { program, args, cwd, env } = command;
  const place = (text: string): string => text.replace(BUILD_PATH, BUILD_COPY);
  const words = [program, ...args, cwd ?? "", ...Object.values(env ?? {})];
  const index = words.some((word) => place(word) !== word) ? context.build.bundle?.().files : undefined;
  if (!index) return command;
  if (!copies.has(context.temp)) copies.set(context.temp, writeCopy(index, bounds, context));
  await copies.get(context.temp);
  return {
    ...command,
    program: place(program),
    args: args.map(place),
    cwd: cwd && place(cwd),
    env: env && Object.fromEntries(Object.entries(env).map(([name, value]) => [name, place(value)])),
  };
}
