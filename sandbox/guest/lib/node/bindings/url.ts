// Node's URL class keeps an `href` and the offsets of its parts. The worker parses, and this file finds the offsets.
import type { createUrl, UrlPart } from "../../../../worker/native/url.ts";
import { nativeModule } from "../../native.ts";
import { codedError } from "../../shared/errors.ts";

const native = nativeModule<typeof createUrl>("url");

const OMITTED = 2 ** 32 - 1;
/** Node's numbers for schemes. 1 stands for any other. */
const SCHEMES = ["http:", "", "https:", "ws:", "ftp:", "wss:", "file:"];
/** Node's numbers for setters. The one after these is `href`. */
const SETTERS: UrlPart[] = [
  "protocol",
  "host",
  "hostname",
  "port",
  "username",
  "password",
  "pathname",
  "search",
  "hash",
];
/** Splits a normalized URL. Without a host, "/." comes before a path that starts with two slashes. */
const PARTS =
  /^([^:]+:)(?:(\/\/)(?:([^:@/?#]*)(:[^@/?#]*)?(?=@))?(@?(?:\[[^\]]*\]|[^:/?#]*))(:\d+)?|(\/\.(?=\/\/)))?([^?#]*)(\?[^#]*)?(#)?/;

/** The offsets in the latest result of `parse` or `update`. */
export const urlComponents: number[] = [];

function locateParts(href: string): string {
  const [
    ,
    scheme = "",
    slashes = "",
    user = "",
    password = "",
    host = "",
    port = "",
    dot = "",
    path = "",
    search,
    hash,
  ] = PARTS.exec(href) ?? [];
  const userEnd = scheme.length + slashes.length + user.length;
  const hostEnd = userEnd + password.length + host.length;
  const pathStart = hostEnd + port.length + dot.length;
  const pathEnd = pathStart + path.length;
  urlComponents[0] = scheme.length;
  urlComponents[1] = userEnd;
  urlComponents[2] = userEnd + password.length;
  urlComponents[3] = hostEnd;
  urlComponents[4] = port ? Number(port.slice(1)) : OMITTED;
  urlComponents[5] = pathStart;
  urlComponents[6] = search ? pathEnd : OMITTED;
  urlComponents[7] = hash ? pathEnd + (search?.length ?? 0) : OMITTED;
  urlComponents[8] = SCHEMES.includes(scheme) ? SCHEMES.indexOf(scheme) : 1;
  return href;
}

const invalidUrl = (input: string, base?: string): Error =>
  Object.assign(codedError(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input }, base !== undefined && { base });

export function parse(input: string, base?: string, throws = false): string | undefined {
  const href = native.parse(input, base);
  if (href === undefined && throws) throw invalidUrl(input, base);
  return href && locateParts(href);
}

export const canParse = (input: string, base?: string): boolean => native.parse(input, base) !== undefined;

export function update(href: string, setter: number, value: string): string | undefined {
  const part = SETTERS[setter];
  return part ? locateParts(native.update(href, part, value)) : parse(value);
}

const escapeAscii = (char: string): string => `%${char.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;

export function pathToFileURL(path: string, windows: boolean, host?: string): string {
  const escaped = (windows ? path.replaceAll("\\", "/") : path).replace(/[\0\t\n\r "#%?[\\\]^|~]/g, escapeAscii);
  const hasHost = windows && host !== undefined;
  if (hasHost && !canParse(`file://${host}`)) throw invalidUrl(path, host);
  const root = hasHost ? native.update("file:///", "hostname", host) : "file:///";
  return locateParts(native.update(root, "pathname", escaped));
}

export const { format, domainToASCII, domainToUnicode } = native;
