// The type checker and esbuild each run in a process, which all compilers share. A first check takes five times as long
// as a later one, so a second compiler, such as the one that rebuilds after an upgrade, starts no checker of its own.
import { stop as stopEsbuild } from "esbuild";
import pLimit from "p-limit";
import { type Checked, Checker } from "./check.ts";
import type { Imports } from "./imports.ts";

const checker = new Checker();
const oneAtATime = pLimit(1);
const users = new Set<Services>();

/** Keeps both processes from being stopped. Each starts when it is first needed. */
export class Services implements AsyncDisposable {
  constructor() {
    users.add(this);
  }

  check(imports: Imports): Promise<Checked> {
    return oneAtATime(() => checker.check(imports));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    users.delete(this);
    if (users.size === 0) await Promise.all([oneAtATime(() => checker[Symbol.asyncDispose]()), stopEsbuild()]);
  }
}
