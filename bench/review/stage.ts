// A scratch project in which a subject is installed, and which can be put back as it was then.
import { cp, mkdir, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Rho } from "../../app/index.ts";
import type { Result } from "../../base/errors.ts";
import { Project } from "../project.ts";
import { Random } from "./random.ts";
import { MockServer } from "./server.ts";
import { SECRET, type Sources, type Step, type Subject, type Workload } from "./subject.ts";

/** A version that doesn't build, or fails its own examples. */
export class NotBuilt extends Error {}

export class Stage implements AsyncDisposable {
  readonly server: MockServer = new MockServer();
  readonly root: string;
  readonly #subject: Subject;
  readonly #seed: number;
  readonly #folder: string;
  readonly #project: Project;

  private constructor(subject: Subject, seed: number, folder: string) {
    this.#subject = subject;
    this.#seed = seed;
    this.#folder = folder;
    this.#project = new Project({}, join(folder, "live"));
    this.root = this.#project.root;
  }

  /** Approves the unchanged plugin, sets the project up with recording off, and saves a copy of it all. */
  static async create(subject: Subject, seed: number): Promise<Stage> {
    await using onFailure = new AsyncDisposableStack();
    const stage = onFailure.use(new Stage(subject, seed, await mkdtemp(join(tmpdir(), "rho-review-"))));
    await stage.server.listen();
    await stage.#install();
    await cp(join(stage.#folder, "live"), join(stage.#folder, "saved"), { recursive: true, verbatimSymlinks: true });
    onFailure.move();
    return stage;
  }

  async #install(): Promise<void> {
    const { sources, server } = this.#subject;
    const { setUp } = this.startWorkload();
    await mkdir(this.root, { recursive: true });
    for (const step of setUp) if (typeof step === "function") step(this.root);
    await using rho = await this.open();
    await rho.records({ recording: false });
    if (server) await rho.setSecret(server.secret, SECRET);
    await this.approve(rho, sources);
    const calls = setUp.filter((step) => typeof step !== "function");
    for await (const { result } of this.run(rho, calls))
      if (!result.ok) throw new Error(`Setting up ${this.#subject.name} failed: ${result.error.message}`);
  }

  /** Puts back the project and rho's state. The project's folder stays, because rho knows a project by its inode. */
  async reset(): Promise<void> {
    const inRoot = (await readdir(this.root)).map((name) => join(this.root, name));
    await Promise.all([...inRoot, this.#project.home].map((path) => rm(path, { recursive: true })));
    await cp(join(this.#folder, "saved"), join(this.#folder, "live"), { recursive: true, verbatimSymlinks: true });
  }

  /** Also gives the mock server its first state. */
  startWorkload(): Workload {
    const workload = this.#subject.createWorkload(new Random(this.#seed, this.#subject.name, "workload"));
    this.server.respond = workload.respond;
    this.server.takeRequests();
    return workload;
  }

  open(): Promise<Rho> {
    return this.#project.open({ capabilities: undefined });
  }

  /** Saves a version, pointed at the mock server, and proposes it. Returns the proposal's digest. */
  async propose(rho: Rho, sources: Sources): Promise<string> {
    const host = this.#subject.server?.host;
    for (const [path, text] of Object.entries(sources)) {
      const local = host ? text.replaceAll(host, this.server.host).replaceAll("https://$", "http://$") : text;
      this.#project.write(join(".rho/plugins", path), local);
    }
    const { proposal, problems } = await rho.propose();
    if (problems.length > 0) throw new NotBuilt(JSON.stringify(problems[0]));
    if (!proposal) throw new Error(`rho proposed nothing for a changed ${this.#subject.name}.`);
    return proposal.digest;
  }

  async approve(rho: Rho, sources: Sources): Promise<void> {
    await rho.approve({ digest: await this.propose(rho, sources) });
  }

  /** Pauses after each call. */
  async *run(rho: Rho, steps: Step[]): AsyncGenerator<{ tool: string; input: object; result: Result; ms: number }> {
    const results: Result[] = [];
    for (const step of steps) {
      if (typeof step === "function") {
        step(this.root);
        continue;
      }
      const input = typeof step.input === "function" ? step.input(results) : step.input;
      const startedAt = performance.now();
      const result = await rho.call(step.tool, input);
      results.push(result);
      yield { tool: step.tool, input, result, ms: performance.now() - startedAt };
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.server[Symbol.asyncDispose]();
    await rm(this.#folder, { recursive: true, force: true });
  }
}
