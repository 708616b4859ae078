import type { Usage as AcpUsage, SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import { countTextTokens } from "../../agent/context/estimate.ts";
import type { Attribution } from "../../agent/events.ts";
import { type Delta, DeltaRedactor } from "../../agent/loop/deltas.ts";
import type { Usage } from "../../kernel/events.ts";
import type { AgentIdentity, Calls } from "./calls.ts";
import type { Listener } from "./session.ts";

// Boundary: another agent -> budget. Negative figures are zeroed, or they would lower the recorded spending.
const amount = (value: unknown): number => (typeof value === "number" && value > 0 && value < 2 ** 40 ? value : 0);

/** Emits what another agent says in one turn as rho's events, and counts its tokens. */
export class Turn implements Listener {
  /** The agent's latest message. */
  output = "";
  /** The cost of the whole session, if the agent reports one. */
  sessionUsd: number | undefined;
  readonly #self: AgentIdentity;
  readonly #deltas: DeltaRedactor;
  readonly #calls: Calls;
  readonly #by: Attribution;
  /** The text of the message that is streaming in, or `undefined` between messages. */
  #message: string | undefined;
  #saidTokens = 0;
  #contextTokens = 0;

  constructor(self: AgentIdentity, calls: Calls) {
    this.#self = self;
    this.#deltas = new DeltaRedactor(self.ctx, (delta) => this.#emit(delta));
    this.#calls = calls;
    this.#by = self.agent === undefined ? {} : { agent: self.agent };
  }

  update(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
      case "agent_thought_chunk": {
        const { content, sessionUpdate } = update;
        const text = content.type === "text" ? content.text : `[${"uri" in content ? content.uri : content.type}]`;
        this.#saidTokens += countTextTokens(text);
        this.#deltas.write(sessionUpdate === "agent_message_chunk" ? "agent.delta" : "agent.thinking", text);
        break;
      }
      case "tool_call":
        this.#saidTokens += countTextTokens(JSON.stringify(update.rawInput ?? update.title));
        this.endMessage(this.#calls.update(update));
        break;
      case "tool_call_update":
        this.#calls.update(update);
        break;
      case "usage_update":
        this.#contextTokens = amount(update.used);
        if (update.cost?.currency === "USD") this.sessionUsd = amount(update.cost.amount);
    }
  }

  permits(call: ToolCallUpdate): Promise<boolean> {
    this.endMessage([]);
    return this.#calls.permits(call);
  }

  #emit({ type, text }: Delta): void {
    this.#message = (this.#message ?? "") + (type === "agent.delta" ? text : "");
    this.#self.ctx.emit(type, { text, ...this.#by });
  }

  endMessage(toolCalls: string[]): void {
    this.#deltas.flush();
    if (this.#message === undefined) return;
    this.output = this.#message || this.output;
    this.#self.ctx.emit("agent.message", { text: this.#message, toolCalls, ...this.#by });
    this.#message = undefined;
  }

  /** Returns the usage that the agent reports, or else a low estimate from what rho saw. */
  usage(reported: AcpUsage | null | undefined, promptTokens: number): Usage {
    const tokens = (value: unknown): number => Math.round(amount(value));
    const counted = {
      inputTokens: tokens(reported?.inputTokens),
      outputTokens: tokens(reported?.outputTokens),
      cacheReadTokens: tokens(reported?.cachedReadTokens),
      cacheWriteTokens: tokens(reported?.cachedWriteTokens),
    };
    if (Object.values(counted).some(Boolean)) return counted;
    const inputTokens = tokens(this.#contextTokens || promptTokens);
    return { ...counted, inputTokens, outputTokens: tokens(this.#saidTokens) };
  }
}
