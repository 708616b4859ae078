import type { Listeners } from "../../../app/service/events.ts";
import type { Result } from "../../../base/errors.ts";
import type { Event } from "../../../kernel/events.ts";
import { jsonText } from "../text.ts";
import { Spending } from "./spending.ts";
import type { Terminal } from "./terminal.ts";

/** A sub-agent's calls have its id as their caller. */
const findSubAgent = (caller: string): string | undefined => (/^(task|consult)-/.test(caller) ? caller : undefined);

/** The lines that an event makes. Their names and fields are a contract: add to them, and change none. */
function* toLines(event: Event, showThinking: boolean): Generator<object> {
  switch (event.type) {
    case "agent.session":
      return yield { type: "session", session_id: event.id, file: event.file, resumed: event.resumed };
    case "consult.start":
      return yield { type: "consult_start", agent: event.agent, model: event.model, purpose: event.purpose };
    case "consult.end":
      return yield {
        type: "consult_end",
        agent: event.agent,
        success: event.ok,
        error: event.error,
        cost_usd: event.usage.usd,
      };
    case "agent.delta":
      if (event.agent?.startsWith("consult-"))
        return yield { type: "consult_delta", text: event.text, agent: event.agent };
      return yield { type: event.agent ? "task_delta" : "text_delta", text: event.text, agent: event.agent };
    case "agent.thinking":
      return showThinking ? yield { type: "thinking_delta", text: event.text, agent: event.agent } : undefined;
    case "agent.retry": {
      const { reason, model, delayMs, discarded, error, agent } = event;
      return yield { type: "retry", reason, model, delay_ms: delayMs, discarded, error, agent };
    }
    case "route.chosen":
      return yield { type: "route", route: event.route, to: event.to, agent: event.agent };
    case "tool.start":
    case "tool.refused": {
      const names = { tool_id: String(event.call), tool_name: event.tool };
      yield {
        type: "tool_start",
        ...names,
        input: "input" in event ? event.input : null,
        agent: findSubAgent(event.caller),
      };
      return "error" in event ? yield { type: "tool_result", ...names, success: false, error: event.error } : undefined;
    }
    case "tool.end": {
      const { call, tool, ok, output, error } = event;
      return yield { type: "tool_result", tool_id: String(call), tool_name: tool, success: ok, output, error };
    }
    case "tool.abandoned": {
      const { call, tool, error } = event;
      return yield { type: "tool_result", tool_id: String(call), tool_name: tool, success: false, error };
    }
    case "attachment.problem":
      return yield { type: "attachment_problem", name: event.name, message: event.message, agent: event.agent };
    case "checkpoint.warning":
      return yield { type: "checkpoint_warning", message: event.message };
    case "hook.start":
      return yield { type: "hook_start", hook_name: event.name, kind: event.kind, command: event.command };
    case "hook.end": {
      const { name, kind, ok, code, output } = event;
      return yield { type: "hook_result", hook_name: name, kind, success: ok, exit_code: code, output };
    }
    case "proposal.made":
      return yield { type: "proposal", generation: event.generation, digest: event.digest, plugins: event.plugins };
  }
}

/** `--output-format stream-json`: one JSON object on each line, the last of which is the one `complete`. */
export class JsonStream {
  readonly #terminal: Terminal;
  readonly #spending = new Spending();
  #sessionId: string | null = null;
  #isComplete = false;

  constructor(terminal: Terminal) {
    this.#terminal = terminal;
  }

  follow(events: Listeners, showThinking = false): void {
    this.#spending.follow(events);
    const abandoned = new Set<number>();
    events.on("*", (event) => {
      if (event.type === "tool.abandoned") abandoned.add(event.call);
      if (event.type === "tool.end" && abandoned.delete(event.call)) return; // It has had its one result.
      if (event.type === "agent.session") this.#sessionId = event.id;
      for (const line of this.#isComplete ? [] : toLines(event, showThinking)) this.#terminal.print(jsonText(line));
    });
  }

  /** `more` are fields that a command adds to the line. */
  complete(result: Result, more?: object): void {
    if (this.#isComplete) return;
    this.#isComplete = true;
    const outcome = result.ok ? { success: true, output: result.output } : { success: false, error: result.error };
    this.#terminal.print(
      jsonText({ type: "complete", ...outcome, ...more, session_id: this.#sessionId, usage: this.#spending.total }),
    );
  }
}
