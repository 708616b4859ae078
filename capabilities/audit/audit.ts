import { randomBytes } from "node:crypto";
import type {} from "../../agent/events.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import type {} from "../../generations/events.ts";
import type { Capability } from "../../kernel/capability.ts";
import type { Entry } from "./logger.ts";
import { AuditWriter, ROTATION, type Rotation } from "./writer.ts";

declare module "../../kernel/events.ts" {
  interface Events {
    /** The log could not be written for a while, and this many events are missing from it. */
    "audit.gap": { lostEvents: number };
  }
}

export const MAX_FIELD_CHARS = 16_384;

/** Appends every event to a hash-chained JSONL log, and refuses tool and model calls while it can't. */
export function audit({ file, rotation = ROTATION }: { file: string; rotation?: Rotation }): Capability {
  return {
    name: "audit",
    setup(ctx) {
      const run = randomBytes(8).toString("hex");
      const onRotationFailed = (error: unknown): void =>
        ctx.emit("upkeep.failed", { task: "rotating the audit log", message: errorMessage(error) });
      const writer = new AuditWriter({ file, run, rotation, onRotationFailed });
      writer.flush(); // Opens the file now, so that a problem is known before the first call.
      ctx.defer(() => writer[Symbol.dispose]());

      ctx.on("*", (event) => {
        if (event.type === "agent.delta" || event.type === "agent.thinking") return;
        const line: Entry = { seq: event.seq, time: event.time, type: event.type };
        for (const [name, value] of Object.entries(event)) line[name] ??= limitSize(value);
        writer.write(line);
      });

      function requireLog(): void {
        if (writer.problem) writer.flush();
        if (writer.lostLines > 0 && !writer.problem) {
          const lostEvents = writer.lostLines;
          writer.lostLines = 0;
          ctx.emit("audit.gap", { lostEvents });
        }
        if (!writer.problem) return;
        throw new RhoError("audit_failed", {
          problem: `The audit log ${file} can't be written (${writer.problem}), so rho makes no calls.`,
          remedy: "Free some disk space or fix the file's permissions, and try again.",
        });
      }
      ctx.gate("*", requireLog);
      ctx.gateModel(requireLog);
    },
  };
}

// Boundary: plugin or model -> log. A huge or deeply nested value is cut or replaced, so that the event is still
// logged.
function limitSize(value: unknown): unknown {
  if (typeof value !== "string" && typeof value !== "object") return value;
  try {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    if (text.length <= MAX_FIELD_CHARS) return value;
    return { cut: text.slice(0, MAX_FIELD_CHARS).toWellFormed(), chars: text.length };
  } catch {
    return { unrecorded: "too deep" };
  }
}
