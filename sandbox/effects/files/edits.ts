// The changes to one file in an overlay: its content, its mode and its times. The caller has checked permissions.
import { dirname } from "node:path";
import type { Payload } from "../../protocol.ts";
import type { EffectReply } from "../handler.ts";
import { errnoError, notRegular } from "./errors.ts";
import { newNode, type OverlayFile, withMode } from "./layer.ts";
import type { Overlay } from "./overlay.ts";
import { erase } from "./pieces.ts";
import type { FileEffectOf } from "./requests.ts";

export const payloadToBytes = (payload: Payload = ""): Uint8Array =>
  typeof payload === "string" ? Buffer.from(payload) : payload;

function requireEditable(overlay: Overlay, file: OverlayFile, given: string): OverlayFile {
  if (file.stat.kind === "directory") throw errnoError("EISDIR");
  if (file.stat.kind !== "file") throw notRegular(given);
  if (file.base && !file.hasNewMode) overlay.layer.requireWritable(file.base);
  return file;
}

export async function writeFile(
  overlay: Overlay,
  real: string,
  { path, append, exclusive, mode, payload }: FileEffectOf<"fs.write">,
): Promise<EffectReply> {
  const bytes = payloadToBytes(payload);
  overlay.requireFolder(dirname(real));
  const old = overlay.kindOf(real) ? overlay.get(real) : undefined;
  if (old && exclusive) throw errnoError("EEXIST");
  if (old && (append || old.stat.kind !== "other")) requireEditable(overlay, old, path);
  if (old && append) {
    await overlay.write(real, old, old.stat.size, bytes);
    return {};
  }
  overlay.requireWritable(dirname(real));
  if (!old) overlay.quota.addEntry();
  const fresh = newNode("file", mode);
  const file = old ? { ...fresh, stat: withMode(fresh.stat, old.stat.mode), hasOwnMode: old.hasOwnMode } : fresh;
  await overlay.write(real, file, 0, bytes);
  return {};
}

export async function writeAt(
  overlay: Overlay,
  real: string,
  { path, position, payload }: FileEffectOf<"fs.writeAt">,
): Promise<EffectReply> {
  const file = requireEditable(overlay, overlay.get(real), path);
  await overlay.write(real, { ...file, isPatched: true }, position, payloadToBytes(payload));
  return {};
}

export function truncate(overlay: Overlay, real: string, { path, length }: FileEffectOf<"fs.truncate">): EffectReply {
  const file = requireEditable(overlay, overlay.get(real), path);
  overlay.quota.addBytes(Math.max(0, length - file.stat.size));
  erase(file.pieces, length, Infinity);
  overlay.resize(real, { ...file, baseBytes: Math.min(file.baseBytes, length), isPatched: true }, length);
  return {};
}

export function setMode(overlay: Overlay, real: string, { path, mode }: FileEffectOf<"fs.chmod">): EffectReply {
  const node = overlay.get(real);
  if (node.stat.kind !== "file" && node.stat.kind !== "directory") throw notRegular(path);
  const stat = withMode(node.stat, mode);
  if (stat.mode !== node.stat.mode || !node.hasOwnMode)
    overlay.edit(real, { ...node, stat, hasOwnMode: true, hasNewMode: true });
  return {};
}

export function setTimes(overlay: Overlay, real: string, effect: FileEffectOf<"fs.utimes">): EffectReply {
  const { path, atimeMs, mtimeMs } = effect;
  const node = overlay.get(real);
  if (node.stat.kind === "other") throw notRegular(path);
  // A link is made anew, which is simpler to take back than a change in place.
  const link = node.stat.kind === "symlink" && { base: undefined, target: overlay.readLink(real) };
  overlay.edit(real, { ...node, ...link, stat: { ...node.stat, atimeMs, mtimeMs }, hasNewTimes: true });
  return {};
}
