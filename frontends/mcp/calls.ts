import { setTimeout as sleep } from "node:timers/promises";
import type { Status } from "../../app/service/generations.ts";
import type { ServedTools } from "../../app/service/served-tools.ts";
import type { Service } from "../../app/service/service.ts";
import { type Failure, type Result, toFailure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { validate } from "../../base/validate.ts";
import { createAsk, offerToPerson } from "./approval.ts";
import type { CallContext, Person } from "./call-context.ts";
import { CALLER, FINDER, findTools, PATIENCE_SECONDS } from "./catalog.ts";

/** Some clients extend a call's timeout each time that it reports progress. */
const HEARTBEAT_MS = 10_000;

const PROPOSABLE_SOURCES = ["active", "waiting for a person", "not proposed"];

const inSafeMode = (reason: string): string => `Safe mode is on, so no plugin runs until a person ends it. ${reason}`;

interface Question {
  digest: string;
  /** The signal of the call that raised the question. */
  call: AbortSignal;
  answered: Promise<Failure | undefined>;
  isOpen: boolean;
}

type Outcome = { decided: boolean; next: string };
type CallService = Pick<Service, "project" | "proposals" | "generations" | "secrets" | "closing">;

/** Runs one client's tool calls. After `plugin_propose` and `plugin_wait`, it asks the person about the proposal. */
export class Calls {
  readonly #service: CallService;
  readonly #served: ServedTools;
  readonly #noProject: Failure | undefined;
  #question: Question | undefined;
  /** The generation last reported to the client, so that the next result can list what has been approved since. */
  #knownGeneration: number;

  constructor(service: CallService, served: ServedTools, noProject: Failure | undefined) {
    this.#noProject = noProject;
    this.#service = service;
    this.#served = served;
    this.#knownGeneration = service.generations.status().generation;
  }

  /** Never rejects. */
  async call(name: string, input: Json, context: CallContext): Promise<Result> {
    try {
      if (name !== CALLER.name) return await this.#dispatch(name, input, context);
      const inner = validate(CALLER.parameters, input) as { name: string; input?: Json };
      return await this.#dispatch(inner.name, inner.input ?? {}, context);
    } catch (error) {
      return { ok: false, error: toFailure(error, "internal") };
    }
  }

  async #dispatch(name: string, input: Json, context: CallContext): Promise<Result> {
    if (name === FINDER.name) {
      const { query } = validate(FINDER.parameters, input) as { query?: string };
      return { ok: true, output: this.#find(query, this.#service.generations.status()) };
    }
    if (this.#noProject && this.#served.isAuthoring(name)) return { ok: false, error: this.#noProject };
    const isAuthoring = (tool: string): boolean => name === tool && this.#served.isAuthoring(tool);
    if (!isAuthoring("plugin_propose") && !isAuthoring("plugin_wait")) return this.#run(name, input, context);
    using _heartbeat = setInterval(() => context.progress("Still waiting."), HEARTBEAT_MS);
    return await (name === "plugin_wait" ? this.#wait(input, context) : this.#propose(input, context));
  }

  #run(name: string, input: Json, { signal, progress, person, client }: CallContext): Promise<Result> {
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

  async #propose(input: Json, context: CallContext): Promise<Result> {
    const [since, deadline] = [this.#knownGeneration, performance.now() + PATIENCE_SECONDS * 1000];
    const result = await this.#run("plugin_propose", input, context);
    if (!result.ok) return result;
    const { problems, waiting } = result.output as { problems: Json[]; waiting: Json[] };
    const { proposal } = this.#service.generations.status();
    const failure =
      proposal && problems.length === 0 ? await this.#offer(proposal.digest, context, deadline) : undefined;
    const outcome = this.#describeOutcome(since, failure, context);
    const next = problems.length > 0 ? `Fix these problems, then propose again. ${outcome.next}` : outcome.next;
    return { ok: true, output: { problems, waiting: outcome.decided ? [] : waiting, ...outcome, next } as Json };
  }

  async #wait(input: Json, context: CallContext): Promise<Result> {
    const [since, deadline] = [this.#knownGeneration, performance.now() + PATIENCE_SECONDS * 1000];
    const { proposal } = this.#service.generations.status();
    const asks = context.person && proposal && proposal.digest !== this.#question?.digest;
    // If `#offer` is about to ask the person, `plugin_wait` gets 0 seconds, so that the question isn't delayed.
    const timed = asks ? { ...(input as object), seconds: 0 } : { seconds: PATIENCE_SECONDS, ...(input as object) };
    const result = await this.#run("plugin_wait", timed, context);
    if (!result.ok) return result;
    const failure = asks ? await this.#offer(proposal.digest, context, deadline) : undefined;
    return { ok: true, output: this.#describeOutcome(since, failure, context) as Json };
  }

  /** Asks the person. If the call could time out, this returns at `deadline`, but a later answer still counts. */
  async #offer(digest: string, { person, signal }: CallContext, deadline: number): Promise<Failure | undefined> {
    if (!person || signal.aborted) return undefined;
    const question =
      (person.countsAgainstTimeout && this.#findOpenQuestion(digest)) || this.#ask(digest, person, signal);
    if (!person.countsAgainstTimeout) return question.answered;
    const leftMs = Math.max(0, deadline - performance.now());
    return Promise.race([question.answered, sleep(leftMs, undefined, { signal, ref: false }).catch(() => undefined)]);
  }

  #ask(digest: string, person: Person, call: AbortSignal): Question {
    const answered = offerToPerson(this.#service, person)
      .then((failure) => {
        // A replay can become worse under the same digest. The person has not been asked about that one yet.
        if (failure?.code === "stale" && this.#question === question) this.#question = undefined;
        return failure;
      })
      .finally(() => {
        question.isOpen = false;
      });
    const question: Question = { digest, call, answered, isOpen: true };
    this.#question = question;
    return question;
  }

  /** Finds the open question about this proposal. If its call was cancelled, the client may have closed the form. */
  #findOpenQuestion(digest: string): Question | undefined {
    const question = this.#question;
    return question?.digest === digest && question.isOpen && !question.call.aborted ? question : undefined;
  }

  /** Tells the model whether a proposal still waits, and lists the tools approved after generation `since`. */
  #describeOutcome(since: number, failure: Failure | undefined, { person, signal }: CallContext): Outcome {
    const { proposal, generation, safeModeReason } = this.#service.generations.status();
    const changed = this.#served.changedSince(since);
    if (!signal.aborted) this.#knownGeneration = generation;
    const { plugins, unlisted } = this.#served.overview();
    const { tools, more } = findTools(this.#served.tools().filter(({ plugin }) => changed.has(plugin ?? "")));
    const approving = `run \`rho approve\` in a terminal in ${this.#service.project.root}`;
    const waiting =
      proposal && person?.countsAgainstTimeout && this.#findOpenQuestion(proposal.digest)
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
      plugins.some(({ source }) => !PROPOSABLE_SOURCES.includes(source)) &&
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
