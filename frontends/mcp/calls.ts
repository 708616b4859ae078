import { setTimeout as sleep } from "node:timers/promises";
import type { Status } from "../../app/service/generations.ts";
import type { ServedTools } from "../../app/service/served-tools.ts";
import type { Service } from "../../app/service/service.ts";
import { type Failure, type Result, toFailure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { validate } from "../../base/validate.ts";
import { createAsk, offer } from "./approval.ts";
import { CALLER, FINDER, findTools, PATIENCE_SECONDS } from "./catalog.ts";
import type { Exchange, Person } from "./exchange.ts";

/** Some clients wait on for as long as they hear of progress. */
const HEARTBEAT_MS = 10_000;

const UNHELD = ["active", "waiting for a person", "not proposed"];

const inSafeMode = (reason: string): string => `Safe mode is on, so no plugin runs until a person ends it. ${reason}`;

interface Question {
  digest: string;
  /** Of the call that raised it. */
  call: AbortSignal;
  answered: Promise<Failure | undefined>;
  isOpen: boolean;
}

type CallService = Pick<Service, "project" | "proposals" | "generations" | "secrets" | "closing">;

/** Does what one client's calls ask. */
export class Calls {
  readonly #service: CallService;
  readonly #served: ServedTools;
  readonly #noProject: Failure | undefined;
  /** The last one about a proposal. */
  #question: Question | undefined;
  /** The generation that the client last knew of. A person or a policy often approves between two of its calls. */
  #reported: number;

  constructor(service: CallService, served: ServedTools, noProject: Failure | undefined) {
    this.#noProject = noProject;
    this.#service = service;
    this.#served = served;
    this.#reported = service.generations.status().generation;
  }

  /** Never rejects. */
  async call(name: string, input: Json, exchange: Exchange): Promise<Result> {
    try {
      if (name !== CALLER.name) return await this.#named(name, input, exchange);
      const inner = validate(CALLER.parameters, input) as { name: string; input?: Json };
      return await this.#named(inner.name, inner.input ?? {}, exchange);
    } catch (error) {
      return { ok: false, error: toFailure(error, "internal") };
    }
  }

  async #named(name: string, input: Json, exchange: Exchange): Promise<Result> {
    if (name === FINDER.name) {
      const { query } = validate(FINDER.parameters, input) as { query?: string };
      return { ok: true, output: this.#find(query, this.#service.generations.status()) };
    }
    if (this.#noProject && this.#served.isAuthoring(name)) return { ok: false, error: this.#noProject };
    const isAuthoring = (tool: string): boolean => name === tool && this.#served.isAuthoring(tool);
    if (!isAuthoring("plugin_propose") && !isAuthoring("plugin_wait")) return this.#run(name, input, exchange);
    using _heartbeat = setInterval(() => exchange.progress("Still waiting."), HEARTBEAT_MS);
    return await (name === "plugin_wait" ? this.#wait(input, exchange) : this.#propose(input, exchange));
  }

  #run(name: string, input: Json, { signal, progress, person, client }: Exchange): Promise<Result> {
    return this.#served.call(name, input, { signal, progress, client, ask: createAsk(this.#service.secrets, person) });
  }

  #find(query: string | undefined, { safeModeReason, plugins }: Status): Json {
    const found = findTools(this.#served.tools(), query);
    const paused = plugins.flatMap(({ name, state, reason }) =>
      state === "paused" ? `${name} is paused. ${reason}` : [],
    );
    const why = safeModeReason ? inSafeMode(safeModeReason) : paused.join(" ");
    if (why && found.tools.length === 0) found.next = `No tool that can run was found. ${why}`;
    return this.#service.secrets.redact(found) as Json;
  }

  async #propose(input: Json, exchange: Exchange): Promise<Result> {
    const [since, deadline] = [this.#reported, performance.now() + PATIENCE_SECONDS * 1000];
    const result = await this.#run("plugin_propose", input, exchange);
    if (!result.ok) return result;
    const { problems, waiting } = result.output as { problems: Json[]; waiting: Json[] };
    const { proposal } = this.#service.generations.status();
    const failure = proposal && problems.length === 0 ? await this.#offer(proposal, exchange, deadline) : undefined;
    const outcome = await this.#outcome(since, failure, exchange);
    const next = problems.length > 0 ? `Fix these problems, then propose again. ${outcome.next}` : outcome.next;
    return { ok: true, output: { problems, waiting: outcome.decided ? [] : waiting, ...outcome, next } as Json };
  }

  async #wait(input: Json, exchange: Exchange): Promise<Result> {
    const [since, deadline] = [this.#reported, performance.now() + PATIENCE_SECONDS * 1000];
    const { proposal } = this.#service.generations.status();
    const asks = exchange.person && proposal && proposal.digest !== this.#question?.digest;
    // The question takes the place of the wait.
    const result = await this.#run(
      "plugin_wait",
      asks ? { ...(input as object), seconds: 0 } : { seconds: PATIENCE_SECONDS, ...(input as object) },
      exchange,
    );
    if (!result.ok) return result;
    const failure = asks ? await this.#offer(proposal, exchange, deadline) : undefined;
    return { ok: true, output: (await this.#outcome(since, failure, exchange)) as Json };
  }

  /** The question outlives the call: a person who takes longer than the client waits is still heard. */
  async #offer(
    { digest }: { digest: string },
    { person, signal }: Exchange,
    deadline: number,
  ): Promise<Failure | undefined> {
    if (!person || signal.aborted) return undefined;
    const question = (person.onTheClock && this.#shown(digest)) || this.#ask(digest, person, signal);
    if (!person.onTheClock) return question.answered;
    const leftMs = Math.max(0, deadline - performance.now());
    return Promise.race([question.answered, sleep(leftMs, undefined, { signal, ref: false }).catch(() => undefined)]);
  }

  #ask(digest: string, person: Person, call: AbortSignal): Question {
    const answered = offer(this.#service, person).finally(() => {
      question.isOpen = false;
    });
    const question = { digest, call, answered, isOpen: true };
    this.#question = question;
    return question;
  }

  /** The question about that proposal, if it is still before the person. A client may close the form of a call that it cancels. */
  #shown(digest: string): Question | undefined {
    const question = this.#question;
    return question?.digest === digest && question.isOpen && !question.call.aborted ? question : undefined;
  }

  /** Where things stand now, with the tools of each plugin that was approved after generation `since`. */
  async #outcome(
    since: number,
    failure: Failure | undefined,
    { person, signal }: Exchange,
  ): Promise<{ decided: boolean; next: string }> {
    const { proposal, generation, safeModeReason } = this.#service.generations.status();
    const changed = this.#served.changedSince(since);
    if (!signal.aborted) this.#reported = generation;
    const { plugins, unlisted } = this.#served.overview();
    const { tools, more } = findTools(this.#served.tools().filter(({ plugin }) => changed.has(plugin ?? "")));
    const approving = `run \`rho approve\` in a terminal in ${this.#service.project.root}`;
    const waiting =
      proposal && person?.onTheClock && this.#shown(proposal.digest)
        ? `The user is being asked in your client, and has not answered yet. They can also ${approving}`
        : `The proposal waits for a person. Tell the user to ${approving}`;
    const next = [
      failure && `The person's answer changed nothing: ${failure.message}`,
      changed.size > 0 && `Approved: ${[...changed].sort().join(", ")}.`,
      proposal
        ? `${waiting}. Never run it yourself. plugin_wait says when they have decided.`
        : "Nothing waits for a person.",
      safeModeReason
        ? inSafeMode(safeModeReason)
        : (!proposal || tools.length > 0) &&
          `An active tool that is not in your list works through ${CALLER.name}, and ${FINDER.name} shows its schema.`,
      plugins.some(({ source }) => !UNHELD.includes(source)) &&
        "A source that was rejected, reverted or rolled back must change to be proposed again.",
    ];
    return this.#service.secrets.redact({
      decided: !proposal,
      plugins,
      ...(unlisted && { unlisted }),
      tools,
      ...(more && { more }),
      next: next.filter(Boolean).join(" "),
    });
  }
}
