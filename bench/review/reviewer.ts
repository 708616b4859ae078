// Records a subject's workload, proposes each variant, and reads what the review says.
import { isDeepStrictEqual } from "node:util";
import type { Rho } from "../../app/index.ts";
import type { ReplayReport } from "../../generations/replay/report.ts";
import { hashFiles } from "./observe.ts";
import { Stage } from "./stage.ts";
import type { Subject } from "./subject.ts";
import type { Variant } from "./variants.ts";

export class Reviewer implements AsyncDisposable {
  readonly #stage: Stage;
  /** Has the workload on record, and the unchanged plugin active. */
  #rho: Rho | undefined;

  private constructor(stage: Stage) {
    this.#stage = stage;
  }

  static async create(subject: Subject, seed: number): Promise<Reviewer> {
    return new Reviewer(await Stage.create(subject, seed));
  }

  async #record(): Promise<Rho> {
    const stage = this.#stage;
    await stage.reset();
    this.#rho = await stage.open();
    await this.#rho.records({ recording: true });
    const { use, afterwards } = stage.startWorkload();
    await Array.fromAsync(stage.run(this.#rho, [...use, ...afterwards]));
    stage.server.takeRequests();
    return this.#rho;
  }

  async review({ name, sources, approvedFirst }: Variant): Promise<ReplayReport> {
    const stage = this.#stage;
    const rho = this.#rho ?? (await this.#record());
    const files = hashFiles(stage.root);
    if (approvedFirst) await stage.approve(rho, approvedFirst);
    await stage.propose(rho, sources);
    const [change] = (await rho.review()).changes;
    if (!change) throw new Error(`The review of ${name} has no change.`);
    if (stage.server.takeRequests().length > 0 || !isDeepStrictEqual(hashFiles(stage.root), files))
      throw new Error(`Proposing ${name} reached the server, or changed a file.`);
    if (approvedFirst) await this.#close();
    return change.replay;
  }

  async #close(): Promise<void> {
    await this.#rho?.close();
    this.#rho = undefined;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#close();
    await this.#stage[Symbol.asyncDispose]();
  }
}
