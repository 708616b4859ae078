// The conversation as a person sees it, folded from events. It also runs in the console's page, so it imports only types.

import type { PastStep } from "../../app/service/agent.ts";
import type { View } from "../../app/service/screens.ts";
import type {} from "../../app/wiring/open.ts"; // It brings in the events that capabilities declare.
import type { Failure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { count } from "../../base/text.ts";
import type { Event } from "../../kernel/events.ts";

/** An event as front ends get it: the end of a call has its view, if it gave one. */
export type UiEvent = Event & { view?: View };

export interface CallItem {
  kind: "call";
  /** Absent for a call of an earlier run. */
  call?: number;
  tool: string;
  input: Json;
  /** Whether a plugin made it, and not the agent. */
  nested?: boolean;
  state: "running" | "done" | "failed";
  /** The end of what it has reported. */
  progress: string;
  output?: Json;
  error?: Failure;
  diff?: string;
  view?: View;
  durationMs?: number;
  /** The sub-agent that it started, or the model that it consults. */
  task?: { agent: string; description: string; items: Item[] };
}

/** `id` is unique in a transcript, and `revision` rises when the item, or one within it, changes. Its words are untrusted. */
export type Item = { id: number; revision: number } & (
  | { kind: "user"; text: string }
  | { kind: "reply"; text: string; thinking: string; done: boolean }
  | { kind: "notice"; tone: "info" | "warning" | "error"; text: string }
  | CallItem
);

type Fresh = Item extends infer One ? (One extends Item ? Omit<One, "id" | "revision"> : never) : never;
type Tone = Extract<Item, { kind: "notice" }>["tone"];

export const MAX_ITEMS = 1000;
const MAX_PROGRESS_CHARS = 4000;

const INPUTS: Record<Event<"agent.input">["from"], string> = {
  steer: "The agent reads what you typed.",
  follow_up: "The agent turns to your follow-up.",
  hook: "The agent reads what the hook said.",
  todo: "The agent is reminded of its open todo items.",
  tools: "The agent is told that its tools have changed.",
  limit: "The agent has reached its limit on steps, and wraps up.",
};

/** What an event has to say in a sentence, if it is not part of a reply or a call. */
export function describeEvent(event: Event): { tone: Tone; text: string } | undefined {
  switch (event.type) {
    case "agent.retry": {
      const when = event.delayMs > 0 ? ` in ${Math.ceil(event.delayMs / 1000)} s` : "";
      const plan = event.reason === "overflow" ? "Compacting, to try again." : `Trying ${event.model}${when}.`;
      const [cause] = event.error.message.split(/(?<=\.) /); // Its remedy is for when rho has given up.
      return { tone: "warning", text: `${cause} ${plan}${event.discarded ? " The unfinished reply is dropped." : ""}` };
    }
    case "agent.session":
      return event.copiedFrom === undefined
        ? undefined
        : {
            tone: "warning",
            text: `Session ${event.copiedFrom} is in use or read-only, so this run carries on a copy.`,
          };
    case "agent.input":
      return { tone: "info", text: INPUTS[event.from] };
    case "agent.compacted":
      return {
        tone: "info",
        text: `Compacted the conversation, from about ${event.tokensBefore} tokens to ${event.tokensAfter}.`,
      };
    case "attachment.added":
      return {
        tone: "info",
        text: `Attached ${event.name}${event.pages ? ` (${count(event.pages, "page")})` : ""}.`,
      };
    case "attachment.problem":
      return { tone: "warning", text: event.message };
    case "route.chosen":
      return { tone: "info", text: `Route ${event.route} sends ${event.agent ?? "this prompt"} to ${event.to}.` };
    case "agent.model":
      return { tone: "info", text: `The model is now ${event.model}.` };
    default:
      return undefined;
  }
}

function toItem(past: PastStep): Fresh {
  if (past.kind === "relayed") {
    const { model, purpose } = past.from;
    return { kind: "notice", tone: "info", text: `From ${model}${purpose ? ` (${purpose})` : ""}:\n${past.text}` };
  }
  if (past.kind === "compacted") return { kind: "notice", tone: "info", text: "The conversation was compacted here." };
  if (past.kind !== "call") return past.kind === "reply" ? { ...past, done: true } : past;
  const { result = { text: "cancelled: It never ended.", failed: true }, ...call } = past;
  if (!result.failed) return { ...call, state: "done", progress: "", output: result.text };
  const [, code = "tool_error", message = result.text] = /^([a-z_]+): (.*)/s.exec(result.text) ?? [];
  return { ...call, state: "failed", progress: "", error: { code, message } };
}

/** A person's own calls are no part of it. All of its state is `items`, so a copy of those can carry on elsewhere. */
export class Transcript {
  readonly items: Item[];
  #clock: number;

  constructor(items: Item[] = []) {
    this.items = items;
    this.#clock = items.reduce((latest, { revision }) => Math.max(latest, revision), 0);
  }

  static of(past: PastStep[]): Transcript {
    const transcript = new Transcript();
    for (const step of past.slice(-MAX_ITEMS)) transcript.add(toItem(step));
    return transcript;
  }

  /** The calls that lead to the newest one that passes `test`, outermost first. */
  #pathTo(test: (item: CallItem) => boolean, items: Item[] = this.items): (Item & CallItem)[] | undefined {
    for (let place = items.length - 1; place >= 0; place--) {
      const item = items[place];
      if (item?.kind !== "call" || item.state !== "running") continue;
      const inner = test(item) ? [] : item.task && this.#pathTo(test, item.task.items);
      if (inner) return [item, ...inner];
    }
    return undefined;
  }

  #touch(path: Item[]): void {
    this.#clock++;
    for (const item of path) item.revision = this.#clock;
  }

  #findLane(agent: string | undefined): { items: Item[]; path: Item[] } {
    const path = (agent !== undefined && this.#pathTo(({ task }) => task?.agent === agent)) || [];
    return { items: path.at(-1)?.task?.items ?? this.items, path };
  }

  /** To the agent's own items, or a sub-agent's. */
  add(fresh: Fresh, agent?: string): void {
    const { items, path } = this.#findLane(agent);
    this.#touch(path);
    if (items.push({ ...fresh, id: this.#clock, revision: this.#clock }) > MAX_ITEMS) items.shift();
  }

  #call(call: number, change: Partial<CallItem> | ((item: CallItem) => Partial<CallItem>)): void {
    const path = this.#pathTo((item) => item.call === call) ?? [];
    const item = path.at(-1);
    if (item) Object.assign(item, typeof change === "function" ? change(item) : change);
    this.#touch(path);
  }

  /** Changes the reply that is streaming, or begins one. A reply with no words is taken out. */
  #reply(agent: string | undefined, change: (reply: Extract<Item, { kind: "reply" }>) => void): void {
    const { items, path } = this.#findLane(agent);
    const open = (): Item | undefined => items.findLast((item) => item.kind === "reply" && !item.done);
    if (!open()) this.add({ kind: "reply", text: "", thinking: "", done: false }, agent);
    const reply = open() as Extract<Item, { kind: "reply" }>;
    change(reply);
    this.#touch([...path, reply]);
    if (!reply.text && !reply.thinking) items.splice(items.indexOf(reply), 1);
  }

  apply(event: UiEvent): void {
    const agent = "agent" in event ? event.agent : undefined;
    switch (event.type) {
      case "agent.start":
        this.add(
          toItem(
            event.from
              ? { kind: "relayed", from: event.from, text: event.prompt }
              : { kind: "user", text: event.prompt },
          ),
        );
        if (event.instruction) this.add({ kind: "user", text: event.instruction });
        break;
      case "agent.delta":
        this.#reply(agent, (reply) => Object.assign(reply, { text: reply.text + event.text }));
        break;
      case "agent.thinking":
        this.#reply(agent, (reply) => Object.assign(reply, { thinking: reply.thinking + event.text }));
        break;
      case "agent.message":
        this.#reply(agent, (reply) => Object.assign(reply, { text: event.text, done: true }));
        break;
      case "agent.retry":
        this.#reply(agent, (reply) => Object.assign(reply, { text: "", thinking: "" }));
        break;
      case "agent.end":
        this.#reply(undefined, (reply) => Object.assign(reply, { done: true }));
        break;
      case "agent.input":
        if (event.from !== "steer" && event.from !== "follow_up") break;
        this.add({ kind: "user", text: event.text }, agent);
        return;
      case "tool.start":
      case "tool.refused": {
        const { call, tool, caller, origin } = event;
        if (origin.kind === "user") return;
        const rest =
          event.type === "tool.start"
            ? ({ input: event.input, state: "running" } as const)
            : ({ input: null, state: "failed", error: event.error } as const);
        this.add({ kind: "call", call, tool, nested: origin.kind === "plugin", progress: "", ...rest }, caller);
        break;
      }
      case "tool.progress":
        this.#call(event.call, ({ progress }) => ({
          progress: `${progress}${event.text.replace(/\n?$/, "\n")}`.slice(-MAX_PROGRESS_CHARS),
        }));
        break;
      case "tool.details":
        this.#call(event.call, { diff: event.details.diff });
        break;
      case "tool.end": {
        const { ok, output, error, view, durationMs } = event;
        this.#call(event.call, { state: ok ? "done" : "failed", output, error, view, durationMs });
        break;
      }
      case "tool.abandoned":
        this.#call(event.call, { state: "failed", error: event.error });
        break;
      case "task.start":
        this.#call(event.call, { task: { agent: event.agent, description: event.description, items: [] } });
        break;
      case "consult.start": {
        const task = { agent: event.agent, description: `${event.model} (${event.purpose})`, items: [] };
        const input = { prompt: event.prompt };
        if (event.call !== undefined) this.#call(event.call, { task });
        else this.add({ kind: "call", tool: "ask_model", input, state: "running", progress: "", task });
        break;
      }
      case "consult.end": {
        const { path } = this.#findLane(agent);
        const ending = { state: event.ok ? "done" : "failed", error: event.error };
        if (event.call === undefined) Object.assign(path.at(-1) ?? {}, ending); // No `tool.end` will come.
        this.#touch(path);
        break;
      }
      case "checkpoint.warning":
        this.add({ kind: "notice", tone: "warning", text: event.message });
        return;
      case "checkpoint.restored": {
        const text = `The files are back to before checkpoint ${event.checkpoint}. /undo ${event.redo} takes that back.`;
        this.add({ kind: "notice", tone: "info", text });
        return;
      }
      case "hook.start":
        this.add({ kind: "notice", tone: "info", text: `Running the hook: ${event.command}` });
        break;
      case "hook.end":
        if (!event.ok)
          this.add({ kind: "notice", tone: "warning", text: `The hook failed:\n${event.output.slice(-1000)}` });
        return;
    }
    const notice = describeEvent(event);
    if (notice) this.add({ kind: "notice", ...notice }, agent);
  }
}
