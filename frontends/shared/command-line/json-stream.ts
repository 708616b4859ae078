import type { Listeners } from "../../../app/service/events.ts";
import type { Result } from "../../../base/errors.ts";
import type { Event } from "../../../kernel/events.ts";
import { trackSubAgents } from "../sub-agents.ts";
import { jsonText } from "../text.ts";
import { Spending } from "./spending.ts";
import type { Terminal } from "./terminal.ts";

/** Turns an event into a line of the stream. Programs rely on these names and fields: add to them, and change none. */
function toLine(event: Event): object | undefined {
  const agent = "agent" in event ? event.agent : undefined;
  switch (event.type) {
    case "agent.session":
      return { type: "session", session_id: event.id, file: event.file, resumed: event.resumed };
    case "consult.start":
      return { type: "consult_start", agent, model: event.model, purpose: event.purpose };
    case "consult.end":
      return { type: "consult_end", agent, success: event.ok, error: event.error, cost_usd: event.usage.usd };
    case "agent.thinking":
      return { type: "thinking_delta", text: event.text, agent };
    case "agent.retry": {
      const { reason, model, delayMs, discarded, error } = event;
      return { type: "retry", reason, model, delay_ms: delayMs, discarded, error, agent };
    }
    case "route.chosen":
      return { type: "route", route: event.route, to: event.to, agent };
    case "tool.refused":
    case "tool.end":
    case "tool.abandoned": {
      const [output, error] = ["output" in event ? event.output : undefined, event.error];
      return {
        type: "tool_result",
        tool_id: String(event.call),
        tool_name: event.tool,
        success: !error,
        output,
        error,
      };
    }
    case "attachment.problem":
      return { type: "attachment_problem", name: event.name, message: event.message, agent };
    case "checkpoint.warning":
      return { type: "checkpoint_warning", message: event.message };
    case "hook.start":
      return { type: "hook_start", hook_name: event.name, kind: event.kind, command: event.command };
    case "hook.end": {
      const { name, kind, ok, code, output } = event;
      return { type: "hook_result", hook_name: name, kind, success: ok, exit_code: code, output };
    }
    case "proposal.made":
      return { type: "proposal", generation: event.generation, digest: event.digest, plugins: event.plugins };
  }
}

/** `--output-format stream-json`: one JSON object on each line, ending with exactly one of type `complete`. */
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
    const findSubAgent = trackSubAgents(events);
    const consults = new Set<string>();
    const abandoned = new Set<number>();
    events.on("*", (event) => {
      if (event.type === "agent.session") this.#sessionId = event.id;
      if (event.type === "consult.start") consults.add(event.agent);
      if (event.type === "tool.abandoned") abandoned.add(event.call);
      // `tool.abandoned` has already printed this call's `tool_result`.
      if (event.type === "tool.end" && abandoned.delete(event.call)) return;
      if (event.type === "agent.thinking" && !showThinking) return;
      if (event.type === "agent.delta") {
        const { text, agent } = event;
        this.#print({
          type: !agent ? "text_delta" : consults.has(agent) ? "consult_delta" : "task_delta",
          text,
          agent,
        });
      } else if (event.type === "tool.start" || event.type === "tool.refused") {
        const [input, agent] = ["input" in event ? event.input : null, findSubAgent(event)];
        this.#print({ type: "tool_start", tool_id: String(event.call), tool_name: event.tool, input, agent });
      }
      this.#print(toLine(event));
    });
  }

  #print(line: object | undefined): void {
    if (line && !this.#isComplete) this.#terminal.print(jsonText(line));
  }

  /** Prints the last line. `more` holds fields that a command adds to it. */
  complete(result: Result, more?: object): void {
    const outcome = result.ok ? { success: true, output: result.output } : { success: false, error: result.error };
    this.#print({ type: "complete", ...outcome, ...more, session_id: this.#sessionId, usage: this.#spending.total });
    this.#isComplete = true;
  }
}
