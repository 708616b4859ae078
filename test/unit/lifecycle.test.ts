// Random histories, played through the lifecycle's transitions and through a much simpler model of what they promise.

import assert from "node:assert/strict";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { judge } from "../../generations/lifecycle/crashes.ts";
import { findProposal, getSlot, type State, type Step } from "../../generations/lifecycle/state.ts";
import * as rules from "../../generations/lifecycle/transitions.ts";

type Judge = typeof judge;

const PLUGINS = ["a", "b"];
/** Each plugin has these sources, with these permissions. Few, so that histories keep coming back to them. */
const PERMISSIONS = [[], [], ["read"], ["read"], ["read", "net"]];

const refOf = (plugin, source) => ({
  id: `${plugin}${source}`,
  version: String(source),
  sourceHash: `${plugin}${source}`,
  tools: [plugin],
  gated: source % 2 ? ["bash"] : [],
});
const permissionsOf = (build) => PERMISSIONS[build?.version] ?? [];
const regained = (from, to) => permissionsOf(to).filter((one) => !permissionsOf(from).includes(one));

class World {
  state: State = { generation: 0, safeMode: undefined, slots: new Map() };
  /** What each generation held. */
  readonly history = [this.state.slots];
  /** Each plugin's source in the folder. */
  readonly folder = new Map<string, number>();
  /** Every proposal that has been shown, and what it held then. */
  readonly shown: { digest: string; generation: number; builds: Map<string, string | undefined> }[] = [];
  readonly approved = new Set<string>();
  /** Builds that crashes have taken out since a person last chose them. */
  readonly failed = new Set<string>();
  /** For each plugin, the permissions of the build that a person chose last, less any that have gone since. */
  readonly allowed = new Map<string, string[]>();
  /** The plugins that a person has turned off. */
  readonly off = new Set<string>();
  now = 0;

  readonly seen: Record<string, number>;
  readonly judge: Judge;

  constructor(seen, judge) {
    this.seen = seen;
    this.judge = judge;
  }

  #saw(what: string) {
    this.seen[what] = (this.seen[what] ?? 0) + 1;
  }

  #build = (plugin) => getSlot(this.state, plugin).build;

  #apply(step: Step | undefined, byPerson = false) {
    if (!step) return;
    const before = this.state;
    const generation = before.generation + (step.cause ? 1 : 0);
    this.state = { ...before, generation, slots: new Map([...before.slots, ...step.slots]) };
    if (step.cause) this.history.push(this.state.slots);
    if (step.cause) this.#saw(step.cause.kind);
    assert.equal(this.state.generation, this.history.length - 1, "the newest generation alone is active");
    for (const plugin of PLUGINS) {
      const build = this.#build(plugin);
      assert.equal(build?.id, this.history.at(-1).get(plugin)?.build?.id, "a generation never changes");
      assert.ok(!build || this.approved.has(build.id), "an unapproved build is active");
      if (byPerson && step.slots.has(plugin)) this.failed.delete(build?.id);
      else {
        const gained = permissionsOf(build).filter((one) => !this.allowed.get(plugin)?.includes(one));
        assert.deepEqual(gained, [], "a permission came back without a person");
      }
      this.allowed.set(plugin, permissionsOf(build));
      assert.equal(getSlot(this.state, plugin).disabled ?? false, this.off.has(plugin), "it was turned on or off");
      assert.ok(!this.failed.has(build?.id) || getSlot(this.state, plugin).suspended, "a reverted build runs again");
    }
    const proposal = findProposal(this.state);
    if (proposal && proposal.digest !== this.shown.at(-1)?.digest) {
      const builds = new Map(proposal.changes.map(({ plugin, build }) => [plugin, build?.id]));
      this.shown.push({ digest: proposal.digest, generation: this.state.generation, builds });
    }
  }

  save(plugin, source, retry) {
    if (source === null) this.folder.delete(plugin);
    else this.folder.set(plugin, source);
    const wanted = new Map();
    for (const name of PLUGINS) {
      const build = this.folder.has(name) ? refOf(name, this.folder.get(name)) : undefined;
      if (build?.id !== this.#build(name)?.id) wanted.set(name, { build });
    }
    this.#apply(rules.propose(this.state, wanted, new Set(this.folder.keys()), retry));
  }

  /** With the digest that was shown `age` proposals ago. */
  approve(age, only) {
    const shown = this.shown.at(-1 - age);
    if (!shown) return;
    let step: Step;
    try {
      step = rules.approve(this.state, { digest: shown.digest, only: only && [only], by: "person" });
    } catch (error) {
      assert.match(error.code, /^(stale|no_proposal|invalid_input)$/);
      return this.#saw(error.code);
    }
    assert.equal(shown.generation, this.state.generation, "a digest outlived its generation");
    const chosen = new Map([...shown.builds].filter(([plugin]) => !only || plugin === only));
    assert.deepEqual(new Map([...step.slots].map(([plugin, { build }]) => [plugin, build?.id])), chosen);
    for (const id of chosen.values()) this.approved.add(id);
    this.#apply(step, true);
  }

  install(plugin, source) {
    this.save(plugin, source, true);
    this.approve(0, undefined);
  }

  reject() {
    if (findProposal(this.state)) this.#apply(rules.reject(this.state, {}));
  }

  rollback(back) {
    const to = back === undefined ? undefined : Math.max(0, this.state.generation - back);
    if (to === undefined && PLUGINS.every((plugin) => getSlot(this.state, plugin).origin === 0)) return;
    this.#apply(
      rules.rollback(this.state, to, (generation) => this.history[generation]),
      true,
    );
    for (const plugin of to === undefined ? [] : PLUGINS) {
      assert.equal(this.#build(plugin)?.id, this.history[to].get(plugin)?.build?.id, "it holds what its target held");
    }
  }

  enable(plugin, enabled) {
    if (!this.#build(plugin)) return;
    this.off[enabled ? "delete" : "add"](plugin);
    this.#apply(rules.setEnabled(this.state, plugin, enabled), enabled);
  }

  /** Calls end, of the active build or, late, of some `source`. */
  end(plugin, verdict, times, source = undefined) {
    for (let call = 0; call < times; call++) {
      const before = getSlot(this.state, plugin);
      const buildId = source === undefined ? before.build?.id : refOf(plugin, source).id;
      if (!buildId) return;
      this.now += 3_600_000;
      const step = this.judge(this.state, { plugin, buildId, verdict, now: this.now }, regained);
      if (buildId !== before.build?.id) assert.equal(step, undefined, "a late call changed something");
      if (!step) continue;
      assert.deepEqual([...step.slots.keys()], [plugin], "a call's end touched another plugin");
      const after = step.slots.get(plugin);
      assert.ok(after.build, "a crash removed a plugin");
      if (step.cause) {
        assert.ok(before.health.state === "probation" && /crash|load/.test(verdict), "a revert had no cause");
        const shut = [...after.lostGates, ...(after.build?.gated ?? [])];
        assert.ok(
          [...before.build.gated, ...before.lostGates].every((tool) => shut.includes(tool)),
          "a gate failed open",
        );
      }
      if (after.suspended) this.#saw("suspension");
      if (step.cause || after.suspended) this.failed.add(buildId);
      this.#apply(step);
    }
  }

  /** Everything crashes, while a watcher proposes the folder and a policy approves all of it. It must come to rest. */
  storm() {
    for (let round = 0; ; round++) {
      assert.ok(round <= 2 * PERMISSIONS.length, "reverts go round in a loop");
      const { generation } = this.state;
      this.save("a", this.folder.get("a") ?? null, false);
      this.approve(0, undefined);
      for (const plugin of PLUGINS) this.end(plugin, "crash", 3);
      if (this.state.generation === generation) return;
    }
  }
}

const plugin = fc.constantFrom(...PLUGINS);
const source = fc.nat(PERMISSIONS.length - 1);
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const move = (weight, name, ...args) => ({ weight, arbitrary: fc.tuple(fc.constant(name), ...args) });
const moves = fc.array(
  fc.oneof(
    move(5, "install", plugin, source),
    move(3, "save", plugin, fc.option(source), fc.boolean()),
    move(3, "approve", fc.nat(2), maybe(plugin)),
    move(1, "reject"),
    move(3, "rollback", maybe(fc.nat(6))),
    move(1, "enable", plugin, fc.boolean()),
    move(4, "end", plugin, fc.constantFrom("success", "toolError", "crash", "load"), fc.constantFrom(1, 3, 10)),
    move(1, "end", plugin, fc.constant("load"), fc.constant(1), source),
  ),
  { maxLength: 60, size: "max" },
);

function play(judge: Judge) {
  const seen = {};
  const property = fc.property(moves, (history) => {
    const world = new World(seen, judge);
    for (const [name, ...args] of history) world[name](...args);
    world.storm();
  });
  return { seen, property, options: { seed: 20261225, numRuns: 1000 } };
}

test("no history runs an unapproved build, reverts a bystander, loops, or regains a permission", async () => {
  const { seen, property, options } = play(judge);
  await fc.assert(property, options);
  for (const what of ["approval", "revert", "rollback", "suspension", "stale"]) expect(seen[what]).toBeGreaterThan(100);
});

const tampered =
  (change): Judge =>
  (state, ended, regains) => {
    const step = judge(state, ended, regains);
    if (step?.cause) change(step.slots, ended.plugin);
    return step;
  };

test.each([
  ["a permission came back", (state, ended) => judge(state, ended, () => [])],
  ["go round in a loop", tampered((slots, name) => slots.set(name, { ...slots.get(name), holds: [] }))],
  ["touched another plugin", tampered((slots, name) => slots.set(name === "a" ? "b" : "a", slots.get(name)))],
  ["an unapproved build", tampered((slots, name) => slots.set(name, { ...slots.get(name), build: refOf(name, 9) }))],
])("the model notices a rule that is broken: %s", async (complaint, judge) => {
  const { property, options } = play(judge);
  const run = fc.assert(property, { ...options, endOnFailure: true });
  await expect(run).rejects.toMatchObject({ cause: { message: expect.stringContaining(complaint) } });
});
