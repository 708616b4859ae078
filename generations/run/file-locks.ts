// Lets the built-in file tools take the same file locks as plugins. When a plugin calls such a tool, the tool's write
// joins the plugin's transaction.

import { existsSync } from "node:fs";
import { dirname } from "node:path";
import type { Call } from "../../kernel/capability.ts";
import type { TransactionContext } from "../dependencies.ts";
import { fileLockName } from "../store/call-lock-names.ts";
import { readStamp } from "./file-versions.ts";
import { Transaction } from "./transaction.ts";

/** Waits until no other call is using the file. Change the file, and only then dispose the result. */
export type LockFileForCall = (real: string, call: Call) => Promise<AsyncDisposable>;

export const createFileLocker =
  (context: TransactionContext): LockFileForCall =>
  async (real, call) => {
    const caller = Transaction.findCaller(call);
    const transaction = new Transaction(context, { by: "a file tool", call, caller });
    const waiting = transaction.waiting(call.signal);
    await using lock = new AsyncDisposableStack();
    lock.defer(() => transaction.close());
    await transaction.footprint.takeToWrite([fileLockName(context.bounds.root, real)], waiting);
    if (!caller) return lock.move();

    // If the plugin's call fails, this change is undone with the rest, and so are the folders made on the way.
    lock.use(await caller.checkpoint([real]));
    const log = await caller.openUndoLog();
    const paths = [real];
    for (let folder = dirname(real); !existsSync(folder); folder = dirname(folder)) paths.push(folder);
    for (const path of paths) await log.keep(path, false);
    const stamps = paths.map(readStamp);
    lock.defer(async () => {
      for (const [index, path] of paths.entries()) if (readStamp(path) !== stamps[index]) log.adopt(path);
      await transaction.footprint.handOver();
    });
    return lock.move();
  };
