import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LLMock } from "@copilotkit/aimock";
import { type IPty, spawn } from "@lydell/node-pty";
import { ROOT } from "../../scripts/fresh.js";
import { median } from "../measure.ts";
import { Project } from "../project.ts";
import { residentMb } from "../resident.ts";
import type { Row } from "../table.ts";
import { ADD } from "../tools.ts";

const PI = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
const [PROMPT, ANSWER] = ["ping-from-a-person", "pong-from-the-model"];
const PI_NOT_YET = "Startup is still in progress";
const ROUNDS = 7;
/** Memory is read this long after the prompt appears, so that what a side loads in the background counts. */
const SETTLE_MS = 700;
const PATIENCE_MS = 30_000;
/** Each side asks for bracketed paste once it has the terminal, so what is shown after that is its own drawing. */
const READS_KEYS = "\x1b[?2004h";

interface Side {
  args: string[];
  env: Record<string, string>;
}

/** One run of an agent, on a terminal of its own. */
class Screen implements AsyncDisposable {
  readonly pty: IPty;
  readonly #exited: Promise<unknown>;
  #text = "";
  #changed = (): void => undefined;

  constructor({ args, env }: Side, cwd: string) {
    this.pty = spawn(process.execPath, args, { cwd, cols: 120, rows: 40, env: { PATH: process.env.PATH, ...env } });
    this.#exited = new Promise((resolve) => this.pty.onExit(resolve));
    this.pty.onData((data) => {
      // A terminal says what it is when asked. A program would wait for that.
      for (const _ of data.split("\x1b[c").slice(1)) this.pty.write("\x1b[?62c");
      this.#text += data;
      this.#changed();
    });
  }

  hasShown(text: string): boolean {
    return this.#text.includes(text);
  }

  shows(text: string): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`No ${text} in ${JSON.stringify(this.#text)}`)), PATIENCE_MS);
      this.#changed = () => {
        if (!this.hasShown(text)) return;
        clearTimeout(timer);
        resolve();
      };
      this.#changed();
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.pty.kill("SIGTERM");
    await this.#exited;
  }
}

function sidesFor(project: Project, baseUrl: string): Record<"rho" | "pi", Side> {
  const HOME = mkdtempSync(join(tmpdir(), "home-"));
  const mock = { baseUrl, api: "openai-completions", apiKey: "none", models: [{ id: "local" }] };
  writeFileSync(join(HOME, "models.json"), JSON.stringify({ providers: { mock } }));
  return {
    rho: {
      args: [join(ROOT, "bin/rho.js"), "--model", "local", "--base-url", baseUrl],
      env: { HOME, RHO_HOME: project.home },
    },
    pi: {
      args: [PI, "--model", "mock/local"],
      // It keeps V8's code cache in the temporary folder.
      env: { HOME, TMPDIR: tmpdir(), PI_CODING_AGENT_DIR: HOME, PI_OFFLINE: "1", PI_TELEMETRY: "0" },
    },
  };
}

export async function measure(): Promise<Row[]> {
  const project = new Project({ add: ADD }).approve();
  let askedAt = 0;
  const model = new LLMock({ host: "127.0.0.1", port: 0 }).addFixture({
    match: { userMessage: PROMPT },
    response() {
      askedAt = performance.now();
      return { content: ANSWER };
    },
  });
  await using stack = new AsyncDisposableStack();
  const sides = sidesFor(project, `${await model.start()}/v1`);
  stack.defer(() => model.stop());

  /** Types a prompt as soon as keys are read, presses Enter after `pauseMs`, and waits for the answer. */
  async function go(side: Side, pauseMs: number): Promise<{ readyMs: number; askedMs: number; mb: number }> {
    const startedAt = performance.now();
    await using screen = new Screen(side, project.root);
    await screen.shows(READS_KEYS);
    screen.pty.write(PROMPT);
    await screen.shows(PROMPT);
    const readyMs = performance.now() - startedAt;
    await sleep(pauseMs);
    const mb = pauseMs && [...residentMb(screen.pty.pid).values()].reduce((sum, one) => sum + one);
    screen.pty.write("\r");
    // pi takes text a moment before it takes Enter.
    using _again = setInterval(() => screen.hasShown(PI_NOT_YET) && askedAt < startedAt && screen.pty.write("\r"), 10);
    await screen.shows(ANSWER);
    return { readyMs, askedMs: askedAt - startedAt, mb };
  }

  const none = (): Record<keyof typeof sides, number[]> => ({ rho: [], pi: [] });
  const [ready, asked, memory] = [none(), none(), none()];
  const order: (keyof typeof sides)[] = ["rho", "pi"];
  for (const name of order) await go(sides[name], 0);
  for (let round = 0; round < ROUNDS; round++) {
    for (const name of order.reverse()) {
      const [atOnce, settled] = [await go(sides[name], 0), await go(sides[name], SETTLE_MS)];
      ready[name].push(atOnce.readyMs, settled.readyMs);
      asked[name].push(atOnce.askedMs);
      memory[name].push(settled.mb);
    }
  }
  const besidePi = ({ rho, pi }: typeof ready) => ({ rho: median(rho), beside: "pi", peer: median(pi) });
  return [
    { what: "The agent, ready for its first prompt", ...besidePi(ready), unit: "ms", target: 0.5 },
    { what: "The agent's memory at that prompt", ...besidePi(memory), unit: "MB", target: 1 },
    { what: "From its start to the model's first request", ...besidePi(asked), unit: "ms", target: 1 },
  ];
}
