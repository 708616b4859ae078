import type { Hook } from "./settings.ts";

declare module "../../kernel/events.ts" {
  interface Events {
    /** One of `post_tools_hooks`, or of `validation_commands`. */
    "hook.start": { kind: Hook["kind"]; name: string; command: string };
    /** `code` is null if the command never ended by itself. `output` is the end of what it printed. */
    "hook.end": {
      kind: Hook["kind"];
      name: string;
      ok: boolean;
      code: number | null;
      output: string;
      durationMs: number;
    };
    /** Something that a person should know of the project's settings, such as a hook that was skipped. */
    "project.warning": { message: string };
  }
}
