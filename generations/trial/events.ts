import type { Failure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";

interface Trial {
  by: "person" | "agent";
  plugin: string;
  sourceHash: string;
}

declare module "../../kernel/events.ts" {
  interface Events {
    /** `live` says that a person let it make real requests, run programs and call tools. */
    "trial.start": Trial & { tool: string; input: Json; live: boolean };
    /** `files` are those that it would have changed. */
    "trial.end": Trial & { tool: string; ok: boolean; error?: Failure; files: string[]; withheld: string[] };
    "trial.examples": Trial & { ok: boolean };
  }
}
