import { concat, readText } from "../shared/bytes.ts";
import { type Content, extractContent } from "./content.ts";
import type { Headers } from "./headers.ts";

/** The content of each request or response that has a body. */
export const contents = new WeakMap<Body, Content>();

export function setBody(owner: Body, body: unknown): void {
  const { content, type } = extractContent(body);
  contents.set(owner, content);
  if (type && !owner.headers.has("content-type")) owner.headers.set("content-type", type);
}

export function cloneBody(from: Body, to: Body): void {
  const content = contents.get(from);
  if (content) contents.set(to, content.clone());
}

export abstract class Body {
  abstract get headers(): Headers;

  get body(): ReadableStream | null {
    return contents.get(this)?.stream ?? null;
  }

  get bodyUsed(): boolean {
    return contents.get(this)?.used ?? false;
  }

  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    return concat(await Array.fromAsync(contents.get(this)?.chunks() ?? []));
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return await readText(contents.get(this)?.chunks() ?? []);
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }

  async blob(): Promise<Blob> {
    const type = this.headers.get("content-type")?.replace(/\s*;\s*/g, ";");
    return new Blob([await this.bytes()], { type });
  }

  async formData(): Promise<unknown> {
    const { parseForm } = require("../form-parser.ts") as typeof import("../form-parser.ts");
    return parseForm(await this.bytes(), this.headers.get("content-type") ?? "");
  }
}
