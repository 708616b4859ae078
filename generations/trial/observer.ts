import { relative } from "node:path";
import { denied, type RhoError } from "../../base/errors.ts";
import { isWithin } from "../../base/paths.ts";
import type { Onlooker } from "../../sandbox/compile/made-up.ts";
import type { Effects } from "../../sandbox/effects/effects.ts";
import { type Access, FileRules } from "../../sandbox/effects/files/rules.ts";
import type { LogLevel } from "../../sandbox/protocol.ts";
import type { Reach } from "./reach.ts";

export const MAX_LOG_LINES = 200;

/** All that was asked for and that the plugin's permissions allowed. */
export interface Seen {
  /** Paths from the project's root, each with whether a glob had to match it, or only to lead through it. */
  paths: Record<Access, Map<string, "matched" | "passed">>;
  origins: Set<string>;
  secrets: Set<string>;
  programs: Set<string>;
  tools: Set<string>;
}

/** A plugin's file rules, narrowed to a reach. It notes each yes, so permissions that give the same ones would do. */
class ObservedRules extends FileRules {
  readonly #seen: Seen["paths"];
  readonly #reach: Reach;

  constructor(seen: Seen["paths"], reach: Reach, ...args: ConstructorParameters<typeof FileRules>) {
    super(...args);
    this.#seen = seen;
    this.#reach = reach;
  }

  #allow(access: Access, real: string, how: "matched" | "passed"): boolean {
    const path = relative(this.disk, real).normalize("NFC");
    if (!this.#reach(path)) return false;
    if (path && this.#seen[access].get(path) !== "matched") this.#seen[access].set(path, how);
    return true;
  }

  override may(access: Access, real: string): boolean {
    return super.may(access, real) && this.#allow(access, real, "matched");
  }

  override leadsTo(access: Access, real: string): boolean {
    return super.leadsTo(access, real) && this.#allow(access, real, "passed");
  }

  override refusal(access: Access, real: string, given: string): RhoError {
    if (!isWithin(this.disk, real) || this.#reach(relative(this.disk, real))) return super.refusal(access, real, given);
    return denied(
      `This trial may not ${access} ${given}: the agent's trials reach only what the agent may read.`,
      'Put the file in an example\'s "files", or ask a person to run `rho try`.',
    );
  }
}

/** Watches one plugin's trial or examples: what it used, and what it logged. */
export class Observer implements Onlooker {
  readonly seen: Seen = {
    paths: { read: new Map(), write: new Map() },
    origins: new Set(),
    secrets: new Set(),
    programs: new Set(),
    tools: new Set(),
  };
  /** The last lines. */
  readonly logs: { level: LogLevel; text: string }[] = [];
  readonly #reach: Reach;

  constructor(reach: Reach) {
    this.#reach = reach;
  }

  rules(...args: ConstructorParameters<typeof FileRules>): FileRules {
    return new ObservedRules(this.seen.paths, this.#reach, ...args);
  }

  effects(inner: Effects): Effects {
    const { seen, logs } = this;
    return {
      ...inner,
      fetch(request, signal) {
        seen.origins.add(new URL(request.url).origin);
        return inner.fetch(request, signal);
      },
      exec(command, signal, wait) {
        seen.programs.add(command.program);
        return inner.exec(command, signal, wait);
      },
      tool(name, input, signal, wait) {
        seen.tools.add(name);
        return inner.tool(name, input, signal, wait);
      },
      secret(name) {
        seen.secrets.add(name);
        return inner.secret(name);
      },
      note(note) {
        if (note.type === "log" && logs.push({ level: note.level, text: note.text }) > MAX_LOG_LINES) logs.shift();
        inner.note(note);
      },
    };
  }
}
