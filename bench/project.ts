import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Capability, Rho, RhoOptions } from "../app/index.ts";
import { ROOT } from "../scripts/fresh.js";
import { pluginSource, type Work } from "./tools.ts";

/** A trusted gate that looks at each call's input, as an embedding program's would. */
const guard: Capability = {
  name: "guard",
  setup(ctx) {
    ctx.gate("*", ({ input }) => {
      if (JSON.stringify(input).includes("forbidden")) throw new Error("That input is forbidden.");
    });
  },
};

/** Runs Node to its end, and gives what it printed. */
export function node(args: string[], env: NodeJS.ProcessEnv = {}): string {
  const options = { env: { PATH: process.env.PATH, ...env }, encoding: "utf8" } as const;
  const { status, stdout, stderr } = spawnSync(process.execPath, args, options);
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

/** A new project with a home of its own, used through the built library and the built command, as they come. */
export class Project {
  readonly root: string;
  readonly home: string;

  constructor(plugins: Record<string, Work>, folder: string = mkdtempSync(join(tmpdir(), "project-"))) {
    this.root = join(folder, "root");
    this.home = join(folder, "home");
    for (const [name, work] of Object.entries(plugins)) this.save(name, work);
  }

  write(path: string, text: string): void {
    mkdirSync(dirname(join(this.root, path)), { recursive: true });
    writeFileSync(join(this.root, path), text);
  }

  save(name: string, work: Work, version?: string): void {
    this.write(`.rho/plugins/${name}.ts`, pluginSource(name, work, version));
  }

  /** Opens the library with the default capabilities, including the audit log, plus one gate. */
  async open(options: RhoOptions = {}): Promise<Rho> {
    const library: typeof import("../app/index.ts") = await import(pathToFileURL(join(ROOT, "dist/index.js")).href);
    return library.createRho({ cwd: this.root, home: this.home, capabilities: [guard], ...options });
  }

  command(...args: string[]): string {
    return node([join(ROOT, "bin/rho.js"), "-C", this.root, ...args], { RHO_HOME: this.home });
  }

  /** Starts a command that goes on running. */
  start(...args: string[]): ChildProcessWithoutNullStreams {
    const env = { PATH: process.env.PATH, RHO_HOME: this.home };
    return spawn(process.execPath, [join(ROOT, "bin/rho.js"), "-C", this.root, ...args], { env });
  }

  /** Proposes the folder and approves it, in other processes, so that this one stays as small as it was. */
  approve(): this {
    const { proposal } = JSON.parse(this.command("propose", "--json"));
    this.command("approve", "--digest", proposal.digest);
    return this;
  }
}
