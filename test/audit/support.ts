import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { audit } from "../../capabilities/audit/audit.ts";
import { verifyAudit } from "../../capabilities/audit/verify.ts";
import { startKernel } from "../agent/support.ts";
import { scratch } from "../support/scratch.ts";

export const linesOf = (path) => readFileSync(path, "utf8").split("\n").slice(0, -1);
export const writeLines = (path, lines) => writeFileSync(path, lines.map((line) => `${line}\n`).join(""));

/** A log in a scratch folder. */
export function scratchLog(rotation = undefined) {
  const place = scratch();
  mkdirSync(place.home);
  const at = (name) => join(place.home, name);
  const file = at("audit.jsonl");
  async function start() {
    const rho = await startKernel(audit({ file, rotation }));
    rho.tool("echo", (input) => input);
    return rho;
  }
  return {
    ...place,
    at,
    file,
    start,
    /** One run, from start to close. Each call is two lines. */
    async run(calls) {
      await using rho = await start();
      for (let n = 0; n < calls; n++) await rho.ctx.call("echo", { n });
    },
    async faults() {
      const { problems } = await verifyAudit(file);
      return problems.map(({ file, line, code }) => `${file.slice(place.home.length + 1)}:${line ?? ""} ${code}`);
    },
  };
}
