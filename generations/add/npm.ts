import { basename } from "node:path";
import npa from "npm-package-arg";
import { entries } from "tar";
import { formatBytes } from "../../base/bytes.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { Registry } from "../../sandbox/compile/packages/registry.ts";
import { CompileError } from "../../sandbox/compile/problem.ts";
import type { FetchOptions } from "./git.ts";
import { invalidSource } from "./source.ts";
import { MAX_SOURCE, mayBelongToPlugin, type OpenedSource, type Tree, tooLarge } from "./tree.ts";

function parseSpec(spec: string): { name: string; range: string } {
  const { registry, name, fetchSpec } = orUndefined(() => npa(spec, "/")) ?? {};
  if (registry && name && fetchSpec) return { name, range: fetchSpec };
  throw invalidSource(`${JSON.stringify(spec)} is not the name of a package in the registry.`);
}

async function unpack(tarball: Buffer, label: string): Promise<Tree> {
  const tree: Tree = new Map();
  let [bytes, files] = [0, 0];
  for await (const entry of entries(tarball)) {
    bytes += entry.size;
    if (bytes > MAX_SOURCE.bytes) throw tooLarge(label, formatBytes(MAX_SOURCE.bytes));
    if (++files > MAX_SOURCE.files) throw tooLarge(label, `${MAX_SOURCE.files} files`);
    const path = entry.path.replace(/^(\.\/)?[^/]*\//, ""); // A tarball has one folder at its top, of any name.
    const isLink = entry.type.endsWith("Link");
    if (!(isLink || entry.type.endsWith("File")) || !mayBelongToPlugin(path, isLink)) continue;
    const content = await entry.bytes();
    tree.set(path, { bytes: content.length, isLink, read: async () => content });
  }
  return tree;
}

/** Always asks the registry, so that a name means its newest version. The package is unpacked in memory. */
export async function openNpm(spec: string, { env, root, signal }: FetchOptions): Promise<OpenedSource> {
  const { name, range } = parseSpec(spec);
  try {
    const { version, tarball } = await (await Registry.load(env, root, signal)).download(name, range);
    const label = `npm:${name}@${version}`;
    return { tree: await unpack(tarball, label), label, name: basename(name) };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof RhoError) throw error;
    const [fault] = error instanceof CompileError ? error.faults : [];
    throw new RhoError(fault?.code ?? "install_failed", {
      problem: fault?.message ?? `${name} can't be unpacked: ${errorMessage(error)}.`,
      remedy: fault?.code === "package_not_found" ? "`rho add` lists the plugins that come with rho." : undefined,
    });
  }
}
