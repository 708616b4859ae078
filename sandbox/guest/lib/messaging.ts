import { setImmediate } from "../timers.ts";
import { cloneValue } from "./clone.ts";
import { codedError } from "./shared/errors.ts";

// MessageChannel and BroadcastChannel, between the parts of one plugin. Each message is delivered by an immediate.

type Options = Iterable<unknown> | { transfer?: Iterable<unknown> };
type Message = { data: unknown; ports: MessagePort[] };

const { NodeEventTarget, defineEventHandler, kCreateEvent, kNewListener } = require("node/internal/event_target") as {
  /** An EventTarget that also has `on` and `emit`, whose listeners get a value in place of an event. */
  NodeEventTarget: new () => EventTarget & { emit(type: string, value?: unknown): boolean };
  defineEventHandler(prototype: object, type: string): void;
  kCreateEvent: symbol;
  kNewListener: symbol;
};

type MessageInit = ConstructorParameters<typeof Event>[1] & Partial<Omit<MessageEvent, keyof Event>>;

export class MessageEvent extends Event {
  readonly data: unknown;
  readonly origin: string;
  readonly lastEventId: string;
  readonly source: unknown;
  readonly ports: readonly MessagePort[];

  constructor(type: string, init: MessageInit = {}) {
    super(type, init);
    const { data = null, origin = "", lastEventId = "", source = null, ports = [] } = init;
    this.data = data;
    this.origin = origin;
    this.lastEventId = lastEventId;
    this.source = source;
    this.ports = Object.freeze([...ports]);
  }
}

/** The messages that have yet to be delivered to one receiver. */
class Inbox {
  readonly messages: Message[] = [];
  readonly #deliver: (message: Message) => void;
  #isStarted = false;

  constructor(deliver: (message: Message) => void) {
    this.#deliver = deliver;
  }

  #schedule(): void {
    setImmediate(() => {
      const message = this.messages.shift();
      if (message) this.#deliver(message);
    });
  }

  add(message: Message): void {
    this.messages.push(message);
    if (this.#isStarted) this.#schedule();
  }

  start(): void {
    if (!this.#isStarted) for (const _ of this.messages) this.#schedule();
    this.#isStarted = true;
  }
}

const inboxes = new WeakMap<object, Inbox>();
const peers = new WeakMap<MessagePort, MessagePort>();
const PRIVATE = Symbol();

export class MessagePort extends NodeEventTarget {
  #isReferenced = true;
  /** The ports of the message that is being delivered. */
  #ports: MessagePort[] = [];

  constructor(key?: symbol) {
    if (key !== PRIVATE) throw codedError(TypeError, "ERR_CONSTRUCT_CALL_INVALID", "Constructor cannot be called");
    super();
    const deliver = ({ data, ports }: Message): void => {
      this.#ports = ports;
      this.emit("message", data);
    };
    inboxes.set(this, new Inbox(deliver));
  }

  [kCreateEvent](data: unknown, type: string): Event {
    return type === "message" ? new MessageEvent(type, { data, ports: this.#ports }) : new Event(type);
  }

  [kNewListener](_count: number, type: string): void {
    if (type === "message") this.start();
  }

  /** A port that is transferred stays the same object, since it never leaves the isolate. */
  postMessage(value: unknown, options: Options = []): void {
    const transfer = [...(Symbol.iterator in options ? options : (options.transfer ?? []))];
    const ports = transfer.filter((item) => item instanceof MessagePort);
    const data = cloneValue(value, { transfer: transfer.filter((item) => !(item instanceof MessagePort)) }, ports);
    const peer = peers.get(this);
    if (peer) inboxes.get(peer)?.add({ data, ports });
  }

  start(): void {
    inboxes.get(this)?.start();
  }

  close(onClose?: () => void): void {
    if (typeof onClose === "function") this.addEventListener("close", () => onClose(), { once: true });
    const peer = peers.get(this);
    if (!peer) return;
    inboxes.get(this)?.messages.splice(0);
    for (const port of [this, peer]) {
      peers.delete(port);
      setImmediate(() => port.emit("close"));
    }
  }

  ref(): void {
    this.#isReferenced = true;
  }

  unref(): void {
    this.#isReferenced = false;
  }

  hasRef(): boolean {
    return this.#isReferenced;
  }
}

export class MessageChannel {
  readonly port1: MessagePort = new MessagePort(PRIVATE);
  readonly port2: MessagePort = new MessagePort(PRIVATE);

  constructor() {
    peers.set(this.port1, this.port2).set(this.port2, this.port1);
  }
}

const openChannels = new Set<BroadcastChannel>();

export class BroadcastChannel extends EventTarget {
  readonly name: string;

  constructor(name: string) {
    super();
    this.name = `${name}`;
    const inbox = new Inbox(({ data }) => this.dispatchEvent(new MessageEvent("message", { data })));
    inbox.start();
    inboxes.set(this, inbox);
    openChannels.add(this);
  }

  postMessage(value: unknown): void {
    if (!openChannels.has(this)) throw new DOMException("BroadcastChannel is closed.", "InvalidStateError");
    const data = structuredClone(value);
    for (const other of openChannels) {
      if (other !== this && other.name === this.name)
        inboxes.get(other)?.add({ data: structuredClone(data), ports: [] });
    }
  }

  close(): void {
    openChannels.delete(this);
    inboxes.get(this)?.messages.splice(0);
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }
}

for (const { prototype } of [MessagePort, BroadcastChannel]) {
  for (const type of ["message", "messageerror"]) defineEventHandler(prototype, type);
}

export function receiveMessageOnPort(port: MessagePort | BroadcastChannel): { message: unknown } | undefined {
  const next = inboxes.get(port)?.messages.shift();
  return next && { message: next.data };
}
