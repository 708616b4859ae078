// Lists many folders in one effect. Each listing passes through the call's handler alone, and so is recorded alone.
import { MB } from "../../../base/bytes.ts";
import type { EffectContext, EffectReply, Handler } from "../handler.ts";
import { forEachPaced } from "./paced.ts";
import type { FileEffect, FileEntry, Listing } from "./requests.ts";

const BATCH = { folders: 1000, entries: MB / 32 } as const;

export async function listMany(
  handler: Handler<FileEffect>,
  { paths, isProbe }: { paths: string[]; isProbe?: boolean },
  context: EffectContext,
): Promise<EffectReply> {
  const listings: Listing[] = [];
  let entries = 0;
  await forEachPaced(paths.slice(0, BATCH.folders), context.signal, async (path) => {
    if (entries > BATCH.entries) return;
    const reply = await handler({ op: "fs.list", path, isProbe }, context).catch(() => undefined);
    const listing = (reply?.value ?? null) as FileEntry[] | null;
    listings.push(listing);
    entries += listing?.length ?? 0;
  });
  return { value: listings };
}
