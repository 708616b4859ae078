import { createHmac } from "node:crypto";
import { createWriteStream, openAsBlob } from "node:fs";
import { mkdir, readFile, stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { ReadableStream as NodeWebStream } from "node:stream/web";
import { setTimeout as sleep } from "node:timers/promises";
import { MIMEType } from "node:util";

type Input = { server: string };
type Call = { signal: AbortSignal };

export async function followLinkHeader({ server }: Input, call: Call) {
  const items: { id: number }[] = [];
  let next: string | undefined = `${server}/items?${new URLSearchParams({ page: "1" })}`;
  while (next) {
    const response: Response = await fetch(next, {
      headers: { Accept: "application/json", "User-Agent": "habit" },
      signal: AbortSignal.any([call.signal, AbortSignal.timeout(30_000)]),
    });
    if (!response.ok) throw new Error(`HTTP ${response.status} ${response.statusText}`);
    items.push(...(await response.json()));
    const link = response.headers.get("link")?.match(/<([^>]+)>;\s*rel="next"/)?.[1];
    next = link && new URL(link, response.url).toString();
  }
  return items;
}

export async function retryWithBackoff({ server }: Input, call: Call) {
  const statuses = [];
  for (let attempt = 0; attempt < 5; attempt++) {
    const response = await fetch(`${server}/flaky?attempt=${attempt}`);
    statuses.push(response.status);
    if (response.ok) return [statuses, await response.text()];
    await response.body?.cancel();
    const waitMs = Number(response.headers.get("retry-after")) * 1000 + 2 ** attempt + Math.random();
    await sleep(waitMs, undefined, { signal: call.signal });
  }
}

export async function checkLinks({ server }: Input) {
  async function check(path: string, timeoutMs: number) {
    const controller = new AbortController();
    const timer: NodeJS.Timeout = setTimeout(() => controller.abort(), timeoutMs);
    try {
      return (await fetch(server + path, { method: "HEAD", signal: controller.signal })).status;
    } catch (error) {
      return error instanceof Error && error.name === "AbortError" ? "timed out" : String(error);
    } finally {
      clearTimeout(timer);
    }
  }
  return Promise.allSettled([check("/items", 30_000), check("/flaky?attempt=0", 30_000), check("/silent", 20)]);
}

export async function fetchWithWorkers({ server }: Input) {
  const pages = Array.from({ length: 40 }, (_, page) => page).values();
  const sizes: number[] = [];
  async function worker() {
    for (const page of pages) sizes[page] = (await (await fetch(`${server}/items?page=${page}`)).text()).length;
  }
  await Promise.all(Array.from({ length: 8 }, worker));
  return sizes;
}

export async function raceAgainstTimer({ server }: Input) {
  const late = new Promise((_, reject) => setTimeout(reject, 10, new Error("too slow")));
  return Promise.race([fetch(`${server}/silent`), late]).catch((error) => error.message);
}

export async function postSignedWebhook({ server }: Input) {
  const body = JSON.stringify({ text: "déployé" });
  const response = await fetch(`${server}/echo`, {
    method: "POST",
    body,
    headers: {
      "Content-Type": "application/json",
      "Content-Length": String(Buffer.byteLength(body)),
      Authorization: `Basic ${Buffer.from("user:pass").toString("base64")}`,
      "X-Signature": `sha256=${createHmac("sha256", "key").update(body, "utf8").digest("hex")}`,
    },
  });
  const { headers, text } = await response.json();
  return [headers.authorization, headers["x-signature"], headers["content-length"], headers.accept, text];
}

export async function sendsAUserAgent({ server }: Input) {
  const { headers } = await (await fetch(`${server}/echo`)).json();
  return [typeof headers["user-agent"], /gzip/.test(headers["accept-encoding"])];
}

export async function readServerEvents({ server }: Input) {
  const reader = (await fetch(`${server}/events`)).body?.getReader();
  const decoder = new TextDecoder();
  const events = [];
  let pending = "";
  while (reader) {
    const { done, value } = await reader.read();
    if (done) break;
    const blocks = (pending + decoder.decode(value, { stream: true })).split("\n\n");
    pending = blocks.pop() ?? "";
    events.push(...blocks.map((block) => JSON.parse(block.replace(/^data: /, ""))));
  }
  return events;
}

export async function download({ server }: Input) {
  const response = await fetch(`${server}/events`);
  await mkdir("out", { recursive: true });
  await pipeline(Readable.fromWeb(response.body as NodeWebStream), createWriteStream("out/download"));
  return (await stat("out/download")).size;
}

export async function upload({ server }: Input) {
  const form = new FormData();
  form.set("title", "Sales");
  form.set("one", new Blob([await readFile("data/sales.csv")], { type: "text/csv" }), "sales.csv");
  form.set("two", await openAsBlob("data/example.env"), "example.env");
  const { text } = await (await fetch(`${server}/echo`, { method: "POST", body: form })).json();
  return text.split("\r\n").filter((line: string) => line && !line.startsWith("--"));
}

export async function decodeByCharset({ server }: Input) {
  const response = await fetch(`${server}/latin`);
  const type = new MIMEType(response.headers.get("content-type") ?? "text/plain");
  const html = new TextDecoder(type.params.get("charset") ?? "utf-8").decode(await response.arrayBuffer());
  return [type.essence, String(type), /<title>(.*?)<\/title>/is.exec(html)?.[1]];
}
