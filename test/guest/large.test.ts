import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { MB } from "../../base/bytes.ts";
import { startSandbox } from "../support/sandbox.ts";

// The euro sign makes V8 keep the text at two bytes a character, which is the costly case.
const rows = Array.from({ length: 170_000 }, (_, id) => ({
  id,
  name: `customer ${id}`,
  tags: ["new", "paid"],
  note: `Paid ${id} € for the order, which was sent on the same day.`,
}));
const bytes = Buffer.from(JSON.stringify(rows));
const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const box = startSandbox({
  "large.json": bytes,
  "large.jsonl": rows.map((row) => JSON.stringify(row)).join("\n"),
  "large.gz": gzipSync(bytes),
});
const server = createServer((_, response) => response.end(bytes));

beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
afterAll(async () => {
  server.close().closeAllConnections();
  await box[Symbol.asyncDispose]();
});

test.each([
  [`JSON.parse(await readFile("large.json", "utf8")).at(-1)`, rows.at(-1)],
  [`JSON.parse((await readFile("large.json")).toString()).at(-1)`, rows.at(-1)],
  [`JSON.parse(new TextDecoder().decode(await readFile("large.json"))).at(-1)`, rows.at(-1)],
  [`(await (await fetch(input)).json()).at(-1)`, rows.at(-1)],
  [`hash("sha256", await readFile("large.json", "utf8"))`, sha256(bytes)],
  [`hash("sha256", new TextEncoder().encode(await readFile("large.json", "utf8")))`, sha256(bytes)],
  [`hash("sha256", Buffer.from(await readFile("large.json", "base64"), "base64"))`, sha256(bytes)],
  [
    `(await Array.fromAsync(createInterface(createReadStream("large.jsonl")), (line) => JSON.parse(line).id)).length`,
    rows.length,
  ],
  [`(await readFile("large.jsonl", "utf8")).split("\\n").map((line) => JSON.parse(line)).at(-1)`, rows.at(-1)],
  [`hash("sha256", gunzipSync(await readFile("large.gz")))`, sha256(bytes)],
])("20 MB fit the default limits: %s", async (expression, expected) => {
  expect(bytes.length).toBeGreaterThan(20 * MB);
  const host = `127.0.0.1:${server.address().port}`;
  const { error, output } = await box.run(`return ${expression};`, {
    imports: `import { hash } from "node:crypto"; import { readFile } from "node:fs/promises";
      import { createReadStream } from "node:fs"; import { createInterface } from "node:readline"; import { gunzipSync } from "node:zlib";`,
    permissions: { read: ["large.*"], net: [host] },
    input: `http://${host}`,
  });
  expect(error).toBeUndefined();
  expect(output).toEqual(expected);
});
