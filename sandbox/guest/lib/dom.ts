export { AbortController, AbortSignal } from "./dom/abort.ts";
export { CustomEvent, Event, EventTarget } from "./dom/events.ts";
export { DOMException } from "./dom/exception.ts";
