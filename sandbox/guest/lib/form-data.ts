import { labelClass } from "./shared/inspectable.ts";
import { Pairs } from "./shared/pairs.ts";

type Entry = [name: string, value: string | File];

function toEntry(name: unknown, value: unknown, filename?: string): Entry {
  if (!(value instanceof Blob)) {
    if (filename !== undefined) throw new TypeError("FormData: a value with a file name must be a Blob.");
    return [String(name), String(value)];
  }
  if (value instanceof File && filename === undefined) return [String(name), value];
  return [String(name), new File([value], filename ?? "blob", { type: value.type })];
}

export class FormData extends Pairs<string | File> {
  #entries: Entry[] = [];

  append(name: string, value: unknown, filename?: string): void {
    this.#entries.push(toEntry(name, value, filename));
  }

  set(name: string, value: unknown, filename?: string): void {
    const entry = toEntry(name, value, filename);
    const first = this.#entries.findIndex(([key]) => key === entry[0]);
    this.delete(name);
    this.#entries.splice(first < 0 ? this.#entries.length : first, 0, entry);
  }

  delete(name: string): void {
    this.#entries = this.#entries.filter(([key]) => key !== String(name));
  }

  getAll(name: string): (string | File)[] {
    return this.#entries.filter(([key]) => key === String(name)).map(([, value]) => value);
  }

  get(name: string): string | File | null {
    return this.getAll(name)[0] ?? null;
  }

  has(name: string): boolean {
    return this.get(name) !== null;
  }

  *entries(): Generator<Entry> {
    for (const [name, value] of this.#entries) yield [name, value];
  }
}

labelClass(FormData, (form) => Object.fromEntries(form));

const withCrlf = (text: string): string => text.replace(/\r\n?|\n/g, "\r\n");
const quote = (text: string): string => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;

export function toMultipart(form: FormData): Blob {
  // The boundary is cryptographically random, so that the uploaded content can't contain it.
  const boundary = `----formdata-${crypto.randomUUID()}`;
  const parts = [...form].flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(withCrlf(name))}`;
    if (typeof value === "string") return [`${head}\r\n\r\n${withCrlf(value)}\r\n`];
    const type = value.type || "application/octet-stream";
    return [`${head}; filename=${quote(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value, "\r\n"];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}
