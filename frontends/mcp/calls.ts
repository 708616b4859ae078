import { setTimeout as sleep } from "node:timers/promises";
import type { App } from "../../app/app.ts";
import { type Serving, validate } from "../../app/serving.ts";
import type { Status } from "../../app/upkeep.ts";
import { type Failure, failureOf, type Json, type Result } from "../../kernel/errors.ts";
import { askerOf, offer } from "./approval.ts";
import { CALLER, FINDER, findTools, PATIENCE_SECONDS, toolOf } from "./catalog.ts";
import type { Exchange, Person } from "./exchange.ts";

/** Some clients wait on for as long as they hear of progress. */
const HEARTBEAT_MS = 10_000;

/** Does what a client's call asks. */
export class Calls {
  readonly #app: App;
  readonly #serving: Serving;
  /** The digest that a person was last asked about. */
  #offered: string | undefined;

  constructor(app: App, serving: Serving) {
    this.#app = app;
    this.#serving = serving;
  }

  /** Never rejects. */
  async call(name: string, input: Json, exchange: Exchange): Promise<Result> {
    try {
      if (name !== CALLER.name) return await this.#named(name, input, exchange);
      const inner = validate(CALLER.parameters, input) as { name: string; input?: Json };
      return await this.#named(inner.name, inner.input ?? {}, exchange);
    } catch (error) {
      return { ok: false, error: failureOf(error, "internal") };
    }
  }

  async #named(name: string, input: Json, exchange: Exchange): Promise<Result> {
    if (name === FINDER.name) {
      const { query } = validate(FINDER.parameters, input) as { query?: string };
      return { ok: true, output: this.#app.redact(findTools(this.#serving.tools(), query)) as Json };
    }
    const isAuthoring = (tool: string): boolean => name === tool && this.#serving.isAuthoring(tool);
    if (!isAuthoring("plugin_propose") && !isAuthoring("plugin_wait")) return this.#run(name, input, exchange);
    using _heartbeat = setInterval(() => exchange.progress("Still waiting."), HEARTBEAT_MS);
    return await (name === "plugin_wait" ? this.#wait(input, exchange) : this.#propose(input, exchange));
  }

  #run(name: string, input: Json, { signal, progress, person }: Exchange): Promise<Result> {
    return this.#serving.call(name, input, { signal, progress, ask: askerOf(this.#app, person) });
  }

  async #propose(input: Json, exchange: Exchange): Promise<Result> {
    const before = await this.#app.rho.status();
    const result = await this.#run("plugin_propose", input, exchange);
    if (!result.ok) return result;
    const { problems, waiting } = result.output as { problems: Json[]; waiting: Json[] };
    const { proposal } = await this.#app.rho.status();
    const { person, signal } = exchange;
    const failure =
      person && proposal && problems.length === 0 ? await this.#offer(proposal, person, signal) : undefined;
    const outcome = await this.#outcome(before, failure);
    const next = problems.length > 0 ? `Mend the problems, and propose again. ${outcome.next}` : outcome.next;
    return { ok: true, output: { problems, waiting: outcome.decided ? [] : waiting, ...outcome, next } as Json };
  }

  async #wait(input: Json, exchange: Exchange): Promise<Result> {
    const before = await this.#app.rho.status();
    const { proposal } = before;
    const { person, signal } = exchange;
    const asks = person && proposal && proposal.digest !== this.#offered;
    // The question takes the place of the wait.
    const result = await this.#run("plugin_wait", asks ? { ...(input as object), seconds: 0 } : input, exchange);
    if (!result.ok) return result;
    const failure = asks ? await this.#offer(proposal, person, signal) : undefined;
    return { ok: true, output: (await this.#outcome(before, failure)) as Json };
  }

  /** The question outlives the call: a person who takes longer than the client waits is still heard. */
  async #offer({ digest }: { digest: string }, person: Person, signal: AbortSignal): Promise<Failure | undefined> {
    this.#offered = digest;
    const answered = offer(this.#app, person);
    if (!person.onTheClock) return answered;
    const patience = sleep(PATIENCE_SECONDS * 1000, undefined, { signal, ref: false }).catch(() => undefined);
    return Promise.race([answered, patience]);
  }

  /** Where things stand now, with the tools of each plugin that has changed since `before`. */
  async #outcome(before: Status, failure: Failure | undefined): Promise<{ decided: boolean; next: string }> {
    const { proposal } = await this.#app.rho.status();
    const changed = this.#serving.changedSince(before.generation);
    const tools = this.#serving.tools().filter(({ plugin }) => plugin !== undefined && changed.has(plugin));
    const next = proposal
      ? `The proposal waits for a person. Tell the user to run \`rho approve\` in a terminal in ${this.#app.project.root}, ` +
        "and never run it yourself. plugin_wait says when they have decided."
      : `Nothing waits for a person. An active tool that is not in your list works through ${CALLER.name}, and ` +
        `${FINDER.name} shows its schema. A source that was rejected or reverted must change to be proposed again.`;
    const outcome = this.#app.redact({
      decided: !proposal,
      plugins: this.#serving.standings(),
      tools: tools.map(toolOf),
      next,
    });
    return failure ? { ...outcome, next: `The person's answer changed nothing: ${failure.message} ${next}` } : outcome;
  }
}
