// Kills a host while a call or an undo changes files, and again while the next one clears up. Then checks the files.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { readTree } from "../calls/support.ts";
import { plugin } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { type Host, startHost } from "./host.ts";
import { orderToDie, type Point, requireGone } from "./kills.ts";
import { sql, statePath } from "./state.ts";

const KINDS = ["writes", "no storage", "nested", "program", "undo"] as const;
type Kind = (typeof KINDS)[number];

/** Takes the files from version `n - 1` to `n`, with each kind of change. */
const ADVANCE = `
  await fs.writeFile("data/version", String(n));
  await fs.appendFile("data/log", n + "\\n");
  await fs.rename("data/moved-" + (n - 1), "data/moved-" + n);
  await fs.rm("data/made-" + (n - 1), { recursive: true });
  await fs.mkdir("data/made-" + n + "/deep", { recursive: true });
  await fs.writeFile("data/made-" + n + "/deep/file", String(n));`;

const SCRIPT = `cd data; n=$1; printf $n > version; echo $n >> log; mv moved-$((n - 1)) moved-$n; rm -r made-$((n - 1))
  mkdir -p made-$n/deep; printf $n > made-$n/deep/file`;

const OUTER = `
  const { n, kind } = input as { n: number; kind: string };
  if (kind === "look") return (await call.storage.get("n")) ?? 0;
  await fs.writeFile("data/first", String(n));
  if (kind === "nested") await call.tool("inner", { n });
  else if (kind === "program") await call.exec("sh", ["-ec", ${JSON.stringify(SCRIPT)}, "sh", String(n)]);
  else { ${ADVANCE} }
  await fs.writeFile("data/last", String(n));
  if (kind !== "no storage") await call.storage.set("n", n);
  return n;`;

const filesAt = (n: number) => ({
  first: `${n}`,
  last: `${n}`,
  version: `${n}`,
  log: Array.from({ length: n }, (_, index) => `${index + 1}\n`).join(""),
  [`moved-${n}/file`]: "moved",
  [`made-${n}/deep/file`]: `${n}`,
});

function treeAt(n: number) {
  using at = scratch();
  writeFiles(join(at.root, "data"), filesAt(n));
  return readTree(join(at.root, "data"));
}

export class FileVictim implements AsyncDisposable {
  readonly kinds = KINDS;
  readonly at = scratch();
  host: Host;
  /** The version of the files. */
  n = 0;
  /** What the plugin has stored, which an undo leaves as it is. */
  #stored = 0;
  #draft = 0;
  readonly #lengths = new Map<string, { steps: number; ms: number }>();

  get #tree() {
    return readTree(join(this.at.root, "data"));
  }

  /** Does each of these once, which also measures it. */
  async warmUp(kinds: readonly Kind[] = KINDS) {
    const top = 'import * as fs from "node:fs/promises";';
    const files = 'read: ["data/**"], write: ["data/**"]';
    const limits = "limits: { timeoutMs: 50_000 },";
    writeFiles(join(this.at.root, "data"), filesAt(0));
    writeFiles(this.at.plugins, {
      "outer.ts": plugin("outer", OUTER, {
        top,
        fields: `permissions: { ${files}, exec: ["sh"], tools: ["inner"] }, ${limits}`,
      }),
      "inner.ts": plugin("inner", `const n = input.n as number; ${ADVANCE} return n;`, {
        top,
        fields: `permissions: { ${files} },`,
      }),
    });
    await this.#restart();
    const { proposal, problems } = await this.host.ask("propose");
    assert.deepEqual(problems, []);
    await this.host.ask("approve", { digest: proposal.digest });
    for (const kind of ["writes", ...kinds] as const) await this.#perform(kind);
  }

  async #restart() {
    this.host = await startHost(this.at);
    await this.host.ask("start");
  }

  #order(kind: Kind): [string, unknown[]] {
    return kind === "undo" ? ["undo", []] : ["call", ["outer", { n: this.n + 1, kind }]];
  }

  #land(kind: Kind) {
    this.n += kind === "undo" ? -1 : 1;
    if (kind !== "undo" && kind !== "no storage") this.#stored = this.n;
  }

  async #perform(kind: Kind) {
    await this.host.order(...this.#order(kind));
    const answer = await this.host.next();
    assert.equal(answer.error ?? answer.value.error, undefined);
    this.#lengths.set(kind, answer);
    this.#land(kind);
    assert.deepEqual(this.#tree, treeAt(this.n), `the files are wrong after ${kind}`);
    return answer.value;
  }

  /** Returns what was found. */
  async round(kind: Kind, point: Point) {
    if (kind === "undo") await this.#perform("writes");
    const [old, changed] = [treeAt(this.n), treeAt(this.n + (kind === "undo" ? -1 : 1))];
    const latest = (await this.host.ask("checkpoints")).checkpoints.at(-1).checkpoint;
    const answer = await orderToDie(this.host, this.#order(kind), this.#lengths.get(kind), point);
    assert.equal(answer?.error ?? answer?.value.error, undefined);
    await requireGone(this.host);
    writeFiles(this.at.root, { draft: `${++this.#draft}` }); // A person goes on working.

    if (point.choice % 2 === 1) {
      this.host = await startHost(this.at);
      await orderToDie(this.host, ["start", []], { steps: 400, ms: 0 }, { ...point, byClock: false });
      await requireGone(this.host);
    }
    await this.#restart();
    const isNew = isDeepStrictEqual(this.#tree, changed);
    assert.ok(isNew || !answer, "what was acknowledged is gone");
    const found = answer ? "acknowledged" : isNew ? "new" : isDeepStrictEqual(this.#tree, old) ? "old" : "part";
    if (kind === "undo") await this.#finishUndo(latest, old, changed);
    else if (isNew) this.#land(kind);
    await this.check();
    if (kind !== "undo") await this.#checkUndo(latest, isNew);
    return found;
  }

  /** An undo may stop part of the way. It can then be finished, and all of it taken back. */
  async #finishUndo(checkpoint: number, old, changed) {
    for (const [path, entry] of Object.entries(this.#tree)) {
      if (!path.endsWith(".rho-undo.tmp")) assert.ok([old[path], changed[path]].includes(entry), `${path} is torn`);
    }
    await this.host.ask("undo", { checkpoint });
    assert.deepEqual(this.#tree, changed, "a second undo didn't finish the first");
    const { checkpoints } = await this.host.ask("checkpoints");
    await this.host.ask("undo", { checkpoint: checkpoints.find((one) => one.checkpoint > checkpoint).checkpoint });
    assert.deepEqual(this.#tree, old, "what the undo replaced can't be brought back");
  }

  /** A call that landed can be undone, and one that didn't has left nothing to undo. */
  async #checkUndo(latest: number, hasLanded: boolean) {
    const later = (await this.host.ask("checkpoints")).checkpoints.filter(({ checkpoint }) => checkpoint > latest);
    assert.equal(later.length, hasLanded ? 1 : 0, `the checkpoints are wrong: ${JSON.stringify(later)}`);
    if (!hasLanded) return;
    const { redo } = await this.#perform("undo");
    await this.host.ask("undo", { checkpoint: redo });
    this.n++;
    await this.check();
  }

  async check() {
    const { at } = this;
    assert.deepEqual(this.#tree, treeAt(this.n), "the files are neither old nor new");
    const { output } = await this.host.ask("call", "outer", { kind: "look" });
    assert.equal(output, this.#stored, "storage and files are of different calls");
    if (this.#draft > 0)
      assert.equal(fs.readFileSync(join(at.root, "draft"), "utf8"), `${this.#draft}`, "a draft is lost");
    const strays = fs.readdirSync(at.root).filter((name) => ![".rho", "data", "draft", "rho.lock"].includes(name));
    assert.deepEqual(strays, [], "a file was left in the project");
    assert.deepEqual(fs.readdirSync(statePath(at, "pending")), [], "an undo log was left");
    assert.deepEqual(sql(at, "PRAGMA integrity_check"), [{ integrity_check: "ok" }]);
  }

  async [Symbol.asyncDispose]() {
    await this.host?.kill();
    this.at[Symbol.dispose]();
  }
}
