// Builds the conversation that a person sees from events. The console's page uses it too, so nothing here needs Node.

import type { PastStep } from "../../app/service/agent.ts";
import type { View } from "../../app/service/screens.ts";
import type {} from "../../app/wiring/open.ts"; // Loads the event types that capabilities declare.
import type { Failure } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { count } from "../../base/text.ts";
import type { Event } from "../../kernel/events.ts";

/** An event as front ends receive it. A `tool.end` also has the view that the call returned, if any. */
export type UiEvent = Event & { view?: View };

export interface CallItem {
  kind: "call";
  /** The kernel's id for the call. Absent for a call that was read from a saved session. */
  call?: number;
  tool: string;
  input: Json;
  /** Whether a plugin made the call, not the agent. */
  nested?: boolean;
  state: "running" | "done" | "failed";
  /** The last part of the progress that the call has reported. */
  progress: string;
  output?: Json;
  error?: Failure;
  diff?: string;
  view?: View;
  durationMs?: number;
  /** The sub-agent that the call started, or the model that it consults. */
  task?: { agent: string; description: string; items: Item[] };
}

/** `id` is unique in a transcript. `revision` rises when the item or a nested one changes. Its text is untrusted. */
export type Item = { id: number; revision: number } & (
  | { kind: "user"; text: string }
  | { kind: "reply"; text: string; thinking: string; done: boolean }
  | { kind: "notice"; tone: "info" | "warning" | "error"; text: string }
  | CallItem
);

type NewItem = Item extends infer One ? (One extends Item ? Omit<One, "id" | "revision"> : never) : never;
type Reply = Extract<Item, { kind: "reply" }>;
type Notice = Extract<NewItem, { kind: "notice" }>;

const MAX_ITEMS = 1000;
const MAX_PROGRESS_CHARS = 4000;

const INPUT_NOTICES: Record<Event<"agent.input">["from"], string> = {
  steer: "The agent reads what you typed.",
  follow_up: "The agent turns to your follow-up.",
  hook: "The agent reads what the hook said.",
  todo: "The agent is reminded of its open todo items.",
  tools: "The agent is told that its tools have changed.",
  limit: "The agent has reached its limit on steps, and wraps up.",
};

const info = (text: string): Notice => ({ kind: "notice", tone: "info", text });
const warning = (text: string): Notice => ({ kind: "notice", tone: "warning", text });

/** Describes an event that a person should see, and that is not part of a reply or a call. */
export function describeEvent(event: Event): Notice | undefined {
  switch (event.type) {
    case "agent.retry": {
      const when = event.delayMs > 0 ? ` in ${Math.ceil(event.delayMs / 1000)} s` : "";
      const plan = event.reason === "overflow" ? "Compacting, to try again." : `Trying ${event.model}${when}.`;
      const [cause] = event.error.message.split(/(?<=\.) /); // Drops the advice, as rho is still retrying.
      return warning(`${cause} ${plan}${event.discarded ? " The unfinished reply is dropped." : ""}`);
    }
    case "agent.session":
      if (event.copiedFrom === undefined) return undefined;
      return warning(`Session ${event.copiedFrom} is in use or read-only, so this run carries on a copy.`);
    case "agent.input":
      return info(INPUT_NOTICES[event.from]);
    case "agent.compacted":
      return info(`Compacted the conversation, from about ${event.tokensBefore} tokens to ${event.tokensAfter}.`);
    case "attachment.added":
      return info(`Attached ${event.name}${event.pages ? ` (${count(event.pages, "page")})` : ""}.`);
    case "attachment.problem":
      return warning(event.message);
    case "route.chosen":
      return info(`Route ${event.route} sends ${event.agent ?? "this prompt"} to ${event.to}.`);
    case "agent.model":
      return info(`The model is now ${event.model}.`);
  }
}

function toItem(past: PastStep): NewItem {
  if (past.kind === "relayed") {
    const { model, purpose } = past.from;
    return info(`From ${model}${purpose ? ` (${purpose})` : ""}:\n${past.text}`);
  }
  if (past.kind === "compacted") return info("The conversation was compacted here.");
  if (past.kind !== "call") return past.kind === "reply" ? { ...past, done: true } : past;
  const { result = { text: "cancelled: It never ended.", failed: true }, ...call } = past;
  if (!result.failed) return { ...call, state: "done", progress: "", output: result.text };
  const [, code = "tool_error", message = result.text] = /^([a-z_]+): (.*)/s.exec(result.text) ?? [];
  return { ...call, state: "failed", progress: "", error: { code, message } };
}

/** The conversation, without calls that a person made. `items` is its whole state, so a browser can resume from it. */
export class Transcript {
  readonly items: Item[];
  #revision: number;

  constructor(items: Item[] = []) {
    this.items = items;
    this.#revision = items.reduce((latest, { revision }) => Math.max(latest, revision), 0);
  }

  static of(past: PastStep[]): Transcript {
    const transcript = new Transcript();
    for (const step of past.slice(-MAX_ITEMS)) transcript.add(toItem(step));
    return transcript;
  }

  /** Returns the newest running call that passes `test`, preceded by the sub-agent calls that enclose it. */
  #pathTo(test: (item: CallItem) => boolean, items: Item[] = this.items): (Item & CallItem)[] | undefined {
    for (let place = items.length - 1; place >= 0; place--) {
      const item = items[place];
      if (item?.kind !== "call" || item.state !== "running") continue;
      const inner = test(item) ? [] : item.task && this.#pathTo(test, item.task.items);
      if (inner) return [item, ...inner];
    }
    return undefined;
  }

  #markChanged(path: Item[]): void {
    this.#revision++;
    for (const item of path) item.revision = this.#revision;
  }

  #findConversation(agent: string | undefined): { items: Item[]; path: Item[] } {
    const path = (agent !== undefined && this.#pathTo(({ task }) => task?.agent === agent)) || [];
    return { items: path.at(-1)?.task?.items ?? this.items, path };
  }

  /** Adds an item to the main conversation, or to that of the sub-agent `agent`. */
  add(item: NewItem, agent?: string): void {
    const { items, path } = this.#findConversation(agent);
    this.#markChanged(path);
    if (items.push({ ...item, id: this.#revision, revision: this.#revision }) > MAX_ITEMS) items.shift();
  }

  #updateCall(call: number, change: Partial<CallItem> | ((item: CallItem) => Partial<CallItem>)): void {
    const path = this.#pathTo((item) => item.call === call) ?? [];
    const item = path.at(-1);
    if (item) Object.assign(item, typeof change === "function" ? change(item) : change);
    this.#markChanged(path);
  }

  /** Changes the reply that is streaming, or begins one. A reply with no words is taken out. */
  #updateReply(agent: string | undefined, change: (reply: Reply) => Partial<Reply>): void {
    const { items, path } = this.#findConversation(agent);
    const open = (): Item | undefined => items.findLast((item) => item.kind === "reply" && !item.done);
    if (!open()) this.add({ kind: "reply", text: "", thinking: "", done: false }, agent);
    const reply = open() as Reply;
    Object.assign(reply, change(reply));
    this.#markChanged([...path, reply]);
    if (!reply.text && !reply.thinking) items.splice(items.indexOf(reply), 1);
  }

  apply(event: UiEvent): void {
    const agent = "agent" in event ? event.agent : undefined;
    switch (event.type) {
      case "agent.start": {
        const { from, prompt: text, instruction } = event;
        this.add(toItem(from ? { kind: "relayed", from, text } : { kind: "user", text }));
        if (instruction) this.add({ kind: "user", text: instruction });
        break;
      }
      case "agent.delta":
        this.#updateReply(agent, ({ text }) => ({ text: text + event.text }));
        break;
      case "agent.thinking":
        this.#updateReply(agent, ({ thinking }) => ({ thinking: thinking + event.text }));
        break;
      case "agent.message":
        this.#updateReply(agent, () => ({ text: event.text, done: true }));
        break;
      case "agent.retry":
        this.#updateReply(agent, () => ({ text: "", thinking: "" }));
        break;
      case "agent.end":
        this.#updateReply(undefined, () => ({ done: true }));
        break;
      case "agent.input":
        if (event.from !== "steer" && event.from !== "follow_up") break;
        this.add({ kind: "user", text: event.text }, agent);
        return;
      case "tool.start":
      case "tool.refused": {
        const { call, tool, origin } = event;
        if (origin.kind === "user") return;
        const rest =
          event.type === "tool.start"
            ? ({ input: event.input, state: "running" } as const)
            : ({ input: null, state: "failed", error: event.error } as const);
        const maker = origin.kind === "agent" ? origin.name : undefined;
        this.add({ kind: "call", call, tool, nested: origin.kind === "plugin", progress: "", ...rest }, maker);
        break;
      }
      case "tool.progress":
        this.#updateCall(event.call, ({ progress }) => ({
          progress: `${progress}${event.text.replace(/\n?$/, "\n")}`.slice(-MAX_PROGRESS_CHARS),
        }));
        break;
      case "tool.details":
        this.#updateCall(event.call, { diff: event.details.diff });
        break;
      case "tool.end": {
        const { ok, output, error, view, durationMs } = event;
        this.#updateCall(event.call, { state: ok ? "done" : "failed", output, error, view, durationMs });
        break;
      }
      case "tool.abandoned":
        this.#updateCall(event.call, { state: "failed", error: event.error });
        break;
      case "task.start":
        this.#updateCall(event.call, { task: { agent: event.agent, description: event.description, items: [] } });
        break;
      case "consult.start": {
        const task = { agent: event.agent, description: `${event.model} (${event.purpose})`, items: [] };
        const input = { prompt: event.prompt };
        if (event.call !== undefined) this.#updateCall(event.call, { task });
        else this.add({ kind: "call", tool: "ask_model", input, state: "running", progress: "", task });
        break;
      }
      case "consult.end": {
        const { path } = this.#findConversation(agent);
        const ending = { state: event.ok ? "done" : "failed", error: event.error };
        if (event.call === undefined) Object.assign(path.at(-1) ?? {}, ending); // No `tool.end` will come.
        this.#markChanged(path);
        break;
      }
      case "checkpoint.warning":
        this.add(warning(event.message));
        break;
      case "checkpoint.restored":
        this.add(
          info(`The files are back to before checkpoint ${event.checkpoint}. /undo ${event.redo} takes that back.`),
        );
        break;
      case "hook.start":
        this.add(info(`Running the hook: ${event.command}`));
        break;
      case "hook.end":
        if (!event.ok) this.add(warning(`The hook failed:\n${event.output.slice(-1000)}`));
        break;
    }
    const notice = describeEvent(event);
    if (notice) this.add(notice, agent);
  }
}
