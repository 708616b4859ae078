import assert from "node:assert/strict";
import crypto, { createHash, randomBytes } from "node:crypto";
import EventEmitter, { getEventListeners } from "node:events";
import { URL as NodeUrl } from "node:url";
import util, { inspect, parseArgs, styleText } from "node:util";

export function parseCommandLine() {
  const options = {
    verbose: { type: "boolean", short: "v" },
    color: { type: "boolean", default: true },
    tag: { type: "string", multiple: true },
    out: { type: "string", short: "o", default: "dist" },
  } as const;
  const parse = (line: string) => {
    try {
      return parseArgs({ args: line.split(" "), options, allowPositionals: true, allowNegative: true, tokens: true });
    } catch (error) {
      return (error as NodeJS.ErrnoException).code;
    }
  };
  return [
    "-v --tag a --tag=b build -- --raw",
    "--no-color -oout",
    "--no-verbose -v",
    "--what",
    "--out",
    "--no-out",
  ].map(parse);
}

export function formatForPeople() {
  const value = { when: new Date(0), tags: new Set(["a"]), deep: { a: { b: { c: [1] } } } };
  return [
    inspect(value, { depth: Infinity, sorted: true, breakLength: 40 }),
    util.format("%s has %d items: %o", "cart", 2, ["a"]),
    util.stripVTControlCharacters(styleText(["bold", "green"], "ok")),
  ];
}

export function formatDatesAndNumbers() {
  const date = new Date("2026-03-08T06:30:00Z");
  const zoned = new Intl.DateTimeFormat("en-US", { timeZone: "America/New_York", timeZoneName: "longOffset" });
  return [
    date.toLocaleString("de-DE", { timeZone: "Europe/Berlin", dateStyle: "full", timeStyle: "short" }),
    date.toLocaleDateString("sv-SE", { timeZone: "Asia/Tokyo" }),
    zoned.formatToParts(date),
    zoned.formatRange(date, new Date(date.getTime() + 86_400_000)),
    new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(-1, "day"),
    new Intl.NumberFormat("en", { notation: "compact" }).format(1_234_567),
    new Intl.ListFormat("en").format(["a", "b", "c"]),
    new Intl.PluralRules("en", { type: "ordinal" }).select(22),
    new Intl.DisplayNames("fr", { type: "region" }).of("DE"),
    new Intl.DurationFormat("en", { style: "long" }).format({ hours: 1, minutes: 5 }),
    Intl.supportedValuesOf("timeZone").includes("Europe/Paris"),
    ["v10", "v2", "É", "e"].sort(new Intl.Collator("en", { numeric: true }).compare),
  ];
}

export function doDateArithmetic() {
  class Day extends Date {}
  const due = new Day(Date.UTC(2026, 0, 31));
  due.setUTCMonth(due.getUTCMonth() + 1);
  return [due.toISOString(), due instanceof Day, +new Date(due), Date.parse("March 7, 2026 10:00 UTC"), { due }];
}

export function measureText() {
  const text = "Crème brûlée 👩‍👩‍👧 is good. 今日は晴れ。";
  const count = (granularity: "grapheme" | "word" | "sentence") =>
    [...new Intl.Segmenter("en", { granularity }).segment(text)].length;
  const slug = text
    .normalize("NFKD")
    .replace(/\p{Diacritic}/gu, "")
    .replace(/[^\p{L}\p{N}]+/gv, "-");
  return [count("grapheme"), count("word"), count("sentence"), slug, new Blob([text]).size];
}

export async function signAndReadToken() {
  const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const unsigned = `${encode({ alg: "HS256" })}.${encode({ sub: "é" })}`;
  const bytes = new TextEncoder();
  const algorithm = { name: "HMAC", hash: { name: "SHA-256" } };
  const key = await globalThis.crypto.subtle.importKey("raw", bytes.encode("key"), algorithm, false, ["sign"]);
  const signature = new Uint8Array(await crypto.subtle.sign("HMAC", key as never, bytes.encode(unsigned)));
  const expected = crypto.createHmac("sha256", "key").update(unsigned).digest();
  return [
    btoa(String.fromCharCode(...signature)),
    crypto.timingSafeEqual(signature, expected),
    JSON.parse(decodeURIComponent(escape(atob(unsigned.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))))),
  ];
}

export function makeIdentifiers() {
  const ids = new Set(Array.from({ length: 2000 }, () => crypto.randomUUID()));
  const password = Array.from({ length: 16 }, () => "abcdef"[crypto.randomInt(6)]).join("");
  const short = createHash("sha1").update("blob 0\0").digest("hex").slice(0, 7);
  return [ids.size, /^[a-f]{16}$/.test(password), randomBytes(12).toString("base64url").length, short];
}

export function cleanUrls() {
  const url = new NodeUrl("https://Example.com/a/../books/42?utm_source=x&q=a+b&utm_id=1#top");
  for (const name of [...url.searchParams.keys()]) if (name.startsWith("utm_")) url.searchParams.delete(name);
  url.hash = "";
  const route = new URLPattern({ pathname: "/books/:id" }).exec(url.href)?.pathname.groups;
  return [url, route, Object.fromEntries(url.searchParams), url.pathname.split("/").filter(Boolean)];
}

export async function releaseResources() {
  const seen: string[] = [];
  {
    using stack = new DisposableStack();
    stack.defer(() => seen.push("deferred"));
    await using _lock = { [Symbol.asyncDispose]: async () => void seen.push("unlocked") };
    using _timer = setTimeout(() => seen.push("never"), 1);
  }
  await new Promise((resolve) => setTimeout(resolve, 5));
  return seen;
}

export async function useNewBuiltIns() {
  function* naturals() {
    for (let n = 1; ; n++) yield n;
  }
  const { promise, resolve } = Promise.withResolvers<number>();
  queueMicrotask(() => resolve(1));
  return [
    naturals()
      .filter((n) => n % 2 === 0)
      .drop(1)
      .take(3)
      .toArray(),
    await Promise.try(() => JSON.parse("{")).catch((error) => Error.isError(error) && error.message),
    await Promise.any([Promise.reject(new Error("a")), promise]),
    [...new Set("abc").intersection(new Set("bcd")).union(new Set("z"))],
    new RegExp(`^(?i:${RegExp.escape("a.b")})$`).test("A.B"),
    [...new Float16Array([1.337])],
    [1, 2, 3].with(0, 9).toReversed().findLast(Boolean),
    new WeakRef(naturals).deref() === naturals,
    new Function("a", "b", "return a ** b")(2n, 64n).toString(),
    ["toBase64" in Uint8Array.prototype, "Temporal" in globalThis, "sumPrecise" in Math],
  ];
}

export function mergeSettings() {
  const defaults = Object.freeze({ retries: 3, hosts: ["a"], since: new Date(0), limits: new Map([["a", 1]]) });
  const settings = structuredClone(defaults);
  settings.hosts.push("b");
  assert.notDeepEqual(settings, defaults);
  assert.ok(settings.since instanceof Date, "dates survive");
  return [defaults.hosts, settings.hosts, util.isDeepStrictEqual(defaults, structuredClone(defaults))];
}

export async function runQueue() {
  class Queue extends EventEmitter<{ done: [number]; idle: [] }> {
    start(jobs: number[]) {
      const timer = setInterval(() => {
        const job = jobs.shift();
        if (job !== undefined) return this.emit("done", job * 2);
        clearInterval(timer);
        setImmediate(() => this.emit("idle"));
      }, 1);
    }
  }
  const results: number[] = [];
  const queue = new Queue().on("done", (result) => results.push(result));
  queue.start([1, 2, 3]);
  await EventEmitter.once(queue, "idle");
  return [results, getEventListeners(queue, "done").length];
}

export async function yieldInLongLoop(_input: unknown, call: { signal: AbortSignal }) {
  const started = performance.now();
  let sum = 0;
  for (let step = 0; step < 2000; step++) {
    call.signal.throwIfAborted();
    sum += step;
    await new Promise((resolve) => setImmediate(resolve));
  }
  return [sum, performance.now() >= started];
}

export function describeFailure() {
  class HttpError extends Error {
    status = 404;
    constructor(message: string, options?: ErrorOptions) {
      super(message, options);
      this.name = new.target.name;
      Error.captureStackTrace?.(this, HttpError);
    }
  }
  const error = new HttpError("not found", { cause: new AggregateError([new TypeError("a")], "all failed") });
  return [String(error), error.stack?.split("\n")[0], (error.cause as AggregateError).errors.length, { ...error }];
}
