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
declare module "@pkgjs/parseargs" {
  export { parseArgs } from "node:util";
}
declare module "unenv/node/url" {
  export * from "node:url";
}
declare module "unenv/node/querystring" {
  export * from "node:querystring";
}
declare module "whatwg-url" {
  export { URL, URLSearchParams } from "node:url";
}
declare module "node-inspect-extracted" {
  export { format, formatWithOptions, inspect, stripVTControlCharacters } from "node:util";
}
declare module "tr46/index.js" {
  export function toASCII(domain: string, options?: object): string | null;
}
declare module "whatwg-mimetype" {
  export class MIMEType {
    constructor(input: string);
    readonly parameters: Map<string, string>;
  }
}
