// Kills a host in the middle of its work, again and again, and compares what the next start finds with a model.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import * as fc from "fast-check";
import { readAudit } from "../../capabilities/audit/read.ts";
import { verifyAudit } from "../../capabilities/audit/verify.ts";
import { plugin } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { type Host, startHost } from "./host.ts";
import { COUNT, sql, statePath } from "./state.ts";

const KINDS = ["propose", "approve", "call", "revert", "rollback", "start"] as const;
type Kind = (typeof KINDS)[number];

/** Two plugins that are always proposed together, so that half a generation would show. */
const PLUGINS = ["counter", "twin"];

const bodyOf = (version: string) => `
  if (input.crash === "${version}") throw new Error("asked to");
  if (input.look) return ["${version}", (await call.storage.get("count")) ?? 0, (await call.storage.get("copy")) ?? 0];
  ${COUNT}`;

interface Model {
  /** For each generation, each plugin's version. */
  history: string[][];
  proposed: string[];
  count: number;
}

/** One order, and the model once it has been carried out. */
interface Operation {
  method: string;
  args: unknown[];
  after: Model;
}

const visible = ({ history, ...rest }: Model) => ({ generation: history.length - 1, active: history.at(-1), ...rest });

/** When to kill: once this share of an operation is done, by the clock or by its steps. */
export interface Point {
  share: number;
  byClock: boolean;
  choice: number;
  /** In place of the share: a pattern for the step. */
  after?: string;
}

/** Returns the host's answer, if it came before the kill. */
export async function orderToDie(host: Host, [method, args], { steps, ms }, { share, byClock, after }: Point) {
  await host.order(method, args, byClock ? undefined : (after ?? Math.ceil(steps * share)));
  if (byClock) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms * share); // Finer than a timer.
    await host.kill();
  }
  const answer = await host.next();
  await host.kill();
  return answer;
}

export class Victim implements AsyncDisposable {
  readonly kinds = KINDS;
  readonly at = scratch();
  host: Host;
  model: Model = { history: [[]], proposed: [], count: 0 };
  /** How long each kind of operation took when it last ran to its end. */
  readonly #lengths = new Map<Kind, { steps: number; ms: number }>();
  readonly #acknowledged = new Set<number>();
  #versions = 0;

  /** Does everything once, which also measures it. */
  async warmUp() {
    this.host = await startHost(this.at);
    for (const kind of ["start", "approve", "call", "revert", "rollback"] as const) await this.#perform(kind);
    await this.host.ask("close");
    await this.#perform("start"); // The first one made the database, and had nothing to load.
  }

  /** Does what has to come first, and returns the operation itself. */
  async #prepare(kind: Kind, choice: number): Promise<Operation> {
    if (kind === "revert") await this.#perform("approve");
    if (kind === "approve" && this.model.proposed.length === 0) await this.#perform("propose");
    const { model, host } = this;
    const activating = (versions: string[]) => ({ ...model, history: [...model.history, versions] });
    switch (kind) {
      case "start":
        return { method: "start", args: [], after: model };
      case "call":
        return { method: "call", args: ["counter"], after: { ...model, count: model.count + 1 } };
      case "propose": {
        // Proposing first writes out the latest calls' records. With none waiting, it always has the same steps.
        for (const method of ["close", "start"]) await host.ask(method);
        const version = `1.0.${++this.#versions}`;
        for (const name of PLUGINS) {
          writeFiles(this.at.plugins, { [`${name}.ts`]: plugin(name, bodyOf(version), { version }) });
        }
        return { method: "propose", args: [], after: { ...model, proposed: [version, version] } };
      }
      case "approve": {
        const { digest } = await host.ask("review");
        return { method: "approve", args: [{ digest }], after: { ...activating(model.proposed), proposed: [] } };
      }
      case "revert": {
        const args = ["counter", { crash: model.history.at(-1)[0] }];
        for (let crash = 0; crash < 2; crash++) assert.equal((await host.ask("call", ...args)).error.code, "crashed");
        return { method: "call", args, after: activating([model.history.at(-2)[0], model.history.at(-1)[1]]) };
      }
      case "rollback": {
        const generation = Math.max(1, model.history.length - 2 - choice);
        return { method: "rollback", args: [{ generation }], after: activating(model.history[generation]) };
      }
    }
  }

  #acknowledge(kind: Kind, { after }: Operation, answer) {
    assert.equal(answer.error, undefined);
    if (kind === "call") assert.deepEqual(answer.value, { ok: true, output: after.count });
    if (after.history.length > this.model.history.length) this.#acknowledged.add(after.history.length - 1);
    this.#lengths.set(kind, answer);
    this.model = after;
  }

  async #perform(kind: Kind) {
    const operation = await this.#prepare(kind, 0);
    await this.host.order(operation.method, operation.args);
    this.#acknowledge(kind, operation, await this.host.next());
  }

  /** Returns what was found. */
  async round(kind: Kind, point: Point) {
    if (kind === "start") {
      await this.host[Symbol.asyncDispose]();
      this.host = await startHost(this.at);
    }
    const operation = await this.#prepare(kind, point.choice);
    const answer = await orderToDie(this.host, [operation.method, operation.args], this.#lengths.get(kind), point);
    if (answer) this.#acknowledge(kind, operation, answer);
    await requireGone(this.host);

    const before = this.model;
    this.host = await startHost(this.at);
    await this.host.ask("start");
    await this.check(operation.after);
    return answer ? "acknowledged" : this.model === before ? "old" : "new";
  }

  /** Throws unless the state is the model's, or else `unacknowledged`, which then becomes the model. */
  async check(unacknowledged = this.model) {
    const { host, at } = this;
    const status = await host.ask("status");
    assert.equal(status.safeModeReason, undefined, "safe mode is on");
    const active = status.plugins.map(({ version }) => version);
    const proposed = status.proposal ? (await host.ask("review")).changes.map(({ to }) => to) : [];
    const looks = [];
    for (const name of PLUGINS) looks.push(await host.ask("call", name, { look: true }));
    assert.deepEqual(
      looks.map(({ output, error }) => error ?? output[0]),
      active,
      "what runs is not what is active",
    );
    const [, count, copy] = looks[0].output;
    assert.equal(copy, count, "half of a call's writes were kept");

    const found = { generation: status.generation, active, proposed, count };
    const match = [this.model, unacknowledged].find((model) => isDeepStrictEqual(visible(model), found));
    assert.ok(match, `neither old nor new: ${JSON.stringify([found, visible(this.model), visible(unacknowledged)])}`);
    this.model = match;
    assert.equal((await host.ask("generations")).generations.length, match.history.length, "the history has a gap");

    const { plugins } = JSON.parse(readFileSync(join(at.root, "rho.lock"), "utf8"));
    // Proposing writes rho.lock before it commits, so after a kill the file may be ahead of the state, and never behind.
    const [first, second] = PLUGINS.map((name) => Number(plugins[name]?.version.replace(/^1\.0\./, "")));
    const stored = [...match.history.flat(), ...match.proposed].map((version) => Number(version.slice(4)));
    assert.ok(first === second && first >= Math.max(...stored) && first <= this.#versions, "rho.lock doesn't match");
    assert.deepEqual(readdirSync(at.root).sort(), [".rho", "rho.lock"], "a file was left in the project");
    assert.deepEqual(sql(at, "PRAGMA integrity_check"), [{ integrity_check: "ok" }]);

    const log = statePath(at, "audit.jsonl");
    assert.deepEqual((await verifyAudit(log)).problems, [], "the audit log doesn't verify");
    const missing = new Set(this.#acknowledged);
    for await (const event of readAudit(log, { types: ["generation.activated"] })) missing.delete(event.generation);
    assert.deepEqual([...missing], [], "the audit log lacks a generation");
  }

  async [Symbol.asyncDispose]() {
    await this.host?.kill();
    this.at[Symbol.dispose]();
  }
}

/** Throws if anything that the host started is still there after a while, and ends it. */
export async function requireGone({ members }: Pick<Host, "members">, patienceMs = 20_000) {
  for (const end = Date.now() + patienceMs; members().length > 0 && Date.now() < end; ) await sleep(10);
  const left = members();
  for (const { pid } of left) process.kill(pid, "SIGKILL");
  assert.deepEqual(left, [], `processes were left behind: ${left.map(({ command }) => command)}`);
}

/** For each kind of operation, what the next start found: `old`, `part` and `new` are of kills that came before its answer. */
export async function killRounds(victim, { seed, rounds, among = victim.kinds }) {
  const point = fc.record({ permille: fc.integer({ min: 1, max: 1100 }), byClock: fc.boolean(), choice: fc.nat(5) });
  const tally = Object.fromEntries(among.map((kind) => [kind, { old: 0, part: 0, new: 0, acknowledged: 0 }]));
  const orders = fc.shuffledSubarray([...among], { minLength: among.length });
  const sample = (of, numRuns) => fc.sample(of, { seed, numRuns, unbiased: true });
  const kinds = (await sample(orders, Math.ceil(rounds / among.length))).flat();
  for (const [index, { permille, ...rest }] of (await sample(point, rounds)).entries()) {
    const kind = kinds[index];
    const found = await victim.round(kind, { share: permille / 1000, ...rest }).catch((cause) => {
      throw new Error(`Round ${index + 1} of seed ${seed}, a kill in ${kind}: ${cause.message}`, { cause });
    });
    tally[kind][found]++;
  }
  return tally;
}
