// Keeps the truth between runs, so that only the review has to run again.
import { hash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cacheDir } from "../../bin/locate.js";
import type { Subject } from "./subject.ts";
import type { Truth } from "./truth.ts";
import type { Variant } from "./variants.ts";

/** The code that makes the workloads and decides the truth. rho itself is not part of the key. */
const METHOD = ["fixtures", "observe", "random", "server", "stage", "subject", "truth"];

export async function withCache(
  [subject, seed, { sources, approvedFirst }]: [Subject, number, Variant],
  judge: () => Promise<Truth>,
): Promise<Truth> {
  const code = [...METHOD, `subjects/${subject.name}`].map((name) =>
    readFileSync(join(import.meta.dirname, `${name}.ts`), "utf8"),
  );
  const folder = join(cacheDir(process.env), "bench-review");
  const file = join(folder, hash("sha256", JSON.stringify([code, seed, subject.sources, sources, approvedFirst])));
  if (existsSync(file)) return JSON.parse(readFileSync(file, "utf8"));
  const truth = await judge();
  mkdirSync(folder, { recursive: true });
  if (truth.is !== "unclear") writeFileSync(file, JSON.stringify(truth));
  return truth;
}
