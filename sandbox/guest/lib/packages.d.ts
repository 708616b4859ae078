// These packages are ports of Node's modules, or of web classes that Node has, so Node's types describe them.

declare module "buffer/index.js" {
  export { Buffer } from "node:buffer";
}
declare module "events/events.js" {
  export { EventEmitter as default } from "node:events";
}
declare module "path-browserify" {
  export { default } from "node:path";
}
declare module "readable-stream" {
  export { default } from "node:stream";
}
declare module "string_decoder/lib/string_decoder.js" {
  export { StringDecoder } from "node:string_decoder";
}
declare module "url/url.js" {
  export { format, parse, resolve } from "node:url";
}
declare module "whatwg-url" {
  export { URL, URLSearchParams } from "node:url";
}
declare module "node-inspect-extracted" {
  export { format, formatWithOptions, inspect, stripVTControlCharacters } from "node:util";
}
declare module "tr46/index.js" {
  export function toASCII(domain: string, options?: object): string | null;
  export function toUnicode(domain: string, options?: object): { domain: string; error: boolean };
}
declare module "picomatch/posix.js" {
  export { default } from "picomatch";
}
