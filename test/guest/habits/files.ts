import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { createReadStream, createWriteStream, type Dirent, existsSync, promises as fsp } from "node:fs";
import { access, constants, glob, mkdir, open, readdir, readFile, rename, stat, writeFile } from "node:fs/promises";
import { EOL } from "node:os";
import path, { basename, dirname, extname, join, relative } from "node:path";
import readline, { createInterface } from "node:readline";
import { Readable, Transform } from "node:stream";
import { finished, pipeline } from "node:stream/promises";
import { parseEnv, promisify } from "node:util";
import { crc32, createGzip, gunzip } from "node:zlib";

export async function walkAndCountLines() {
  async function* walk(dir: string): AsyncGenerator<string> {
    for (const entry of await readdir(dir, { withFileTypes: true })) {
      if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
      const full = path.join(dir, entry.name);
      if (entry.isDirectory()) yield* walk(full);
      else if (entry.isFile()) yield full;
    }
  }
  const counts: Record<string, number> = {};
  for await (const file of walk(path.resolve(process.cwd(), "src"))) {
    counts[relative(process.cwd(), file)] = (await readFile(file, "utf-8")).split(/\r?\n/).length;
  }
  return counts;
}

export function drawTree() {
  const draw = (dir: string, prefix: string): string[] =>
    fs
      .readdirSync(dir, { withFileTypes: true })
      .sort((a: Dirent, b: Dirent) => Number(b.isDirectory()) - Number(a.isDirectory()) || a.name.localeCompare(b.name))
      .flatMap((entry) => [
        `${prefix}${entry.name} ${entry.isFile() ? fs.statSync(join(dir, entry.name)).size : ""}`,
        ...(entry.isDirectory() ? draw(join(dir, entry.name), `${prefix}  `) : []),
      ]);
  return draw("src", "").join(EOL);
}

export async function findTodos() {
  const todos = [];
  for await (const file of glob("src/**/*.{ts,js}", { exclude: ["**/*.test.*", "**/node_modules/**"] })) {
    const lines = readline.createInterface({ input: createReadStream(file, "utf8"), crlfDelay: Infinity });
    let line = 0;
    for await (const text of lines) {
      line++;
      const found = /\/\/\s*(?<tag>TODO|FIXME):?\s*(?<note>.*)/.exec(text)?.groups;
      if (found) todos.push({ file, line, ...found });
    }
  }
  return todos.toSorted((a, b) => a.file.localeCompare(b.file));
}

export async function headOfLog() {
  const input = createReadStream("logs/app.jsonl");
  const lines = createInterface({ input });
  const first = [];
  try {
    for await (const line of lines) if (first.push(JSON.parse(line)) === 3) break;
  } finally {
    lines.close();
    input.destroy();
  }
  return first;
}

export async function readlineWithWorkBetweenLines() {
  const lines = createInterface({ input: createReadStream("data/sales.csv"), terminal: false });
  const sizes = [];
  for await (const line of lines) sizes.push(line.length + (await stat("data/sales.csv")).size);
  return sizes;
}

export async function tailOfLog() {
  await using file = await open("logs/app.jsonl", "r");
  const { size } = await file.stat();
  const buffer = Buffer.allocUnsafe(200);
  const { bytesRead } = await file.read(buffer, 0, buffer.length, size - buffer.length);
  return buffer.toString("utf8", 0, bytesRead).trimEnd().split("\n").slice(-2);
}

export async function sumCsv() {
  const [head, ...rows] = (await fsp.readFile("data/sales.csv", { encoding: "utf8" }))
    .replace(/^\uFEFF/, "")
    .trim()
    .split(/\r?\n/)
    .map((line) => [...line.matchAll(/(?:^|,)(?:"((?:[^"]|"")*)"|([^,]*))/g)].map((cell) => cell[1] ?? cell[2]));
  const records = rows.map((row) => Object.fromEntries(head.map((name, at) => [name, row[at]])));
  const money = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
  return Object.entries(Object.groupBy(records, (record) => record.region)).map(([region, sales = []]) => ({
    region,
    total: money.format(sales.reduce((sum, sale) => sum + Number.parseFloat(sale.amount), 0)),
  }));
}

export async function findDuplicates() {
  const digest = (file: string) =>
    new Promise<string>((resolve, reject) => {
      const hash = createHash("sha256");
      createReadStream(file)
        .on("error", reject)
        .on("data", (chunk) => hash.update(chunk))
        .on("end", () => resolve(hash.digest("hex")));
    });
  const entries = await readdir("src", { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  const hashed = await Promise.all(files.sort().map(async (file) => ({ file, hash: await digest(file) })));
  return [...Map.groupBy(hashed, ({ hash }) => hash).values()].filter((same) => same.length > 1);
}

export async function updateJsonAtomically() {
  const target = "out/state/counter.json";
  async function bump() {
    let state = { count: 0 };
    try {
      state = JSON.parse(await readFile(target, "utf8"));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
    await mkdir(dirname(target), { recursive: true, mode: 0o755 });
    const temporary = `${target}.${process.pid}.${randomUUID()}.tmp`;
    await writeFile(temporary, JSON.stringify({ count: state.count + 1 }, null, 2), { mode: 0o644, flush: true });
    await rename(temporary, target);
  }
  await bump();
  await bump();
  return [await readFile(target, "utf8"), await readdir(dirname(target))];
}

export async function filterAndCompress() {
  await mkdir("out", { recursive: true });
  const upper = new Transform({
    transform(chunk, _encoding, callback) {
      callback(null, chunk.toString().toUpperCase());
    },
  });
  await pipeline(createReadStream("logs/app.jsonl"), upper, createGzip({ level: 9 }), createWriteStream("out/log.gz"));
  const text = await promisify(gunzip)(await readFile("out/log.gz"));
  return [text.length, crc32(text).toString(16), crc32("b", crc32("a"))];
}

export async function writeReportInPieces() {
  fs.mkdirSync("out", { recursive: true });
  const out = createWriteStream("out/report.csv", { encoding: "utf8" });
  for (let row = 0; row < 20_000; row++) if (!out.write(`${row},é\n`)) await once(out, "drain");
  await finished(out.end());
  await pipeline(Readable.from(["a\n", "b\n"]), createWriteStream("out/report.csv", { flags: "a" }));
  return [(await stat("out/report.csv")).size, out.bytesWritten];
}

export async function sniffImage() {
  const png = await readFile("data/dot.png");
  const view = new DataView(png.buffer, png.byteOffset, png.byteLength);
  return {
    isPng: png.subarray(0, 4).equals(Buffer.from([0x89, 0x50, 0x4e, 0x47])),
    isBinary: png.includes(0),
    chunk: png.toString("ascii", 12, 16),
    size: [png.readUInt32BE(16), view.getUint32(20), png.readBigUint64BE(16).toString()],
    url: `data:image/${extname("data/dot.png").slice(1)};base64,${png.toString("base64")}`,
  };
}

export async function checkPaths() {
  const isInside = (file: string) => !relative(process.cwd(), path.resolve(file)).startsWith(`..${path.sep}`);
  const readable = (file: string) =>
    access(file, constants.R_OK).then(
      () => true,
      () => false,
    );
  const names = ["src/index.ts", "src/none.ts"];
  return [await Promise.all(names.map(readable)), names.map(existsSync), ["../x", "src/../x"].map(isInside)];
}

export async function compareEnvFiles() {
  return Object.entries(parseEnv(await readFile("data/example.env", "utf8"))).sort();
}

export async function useScratchFolder() {
  let used: string;
  await mkdir("out", { recursive: true });
  {
    await using folder = await fsp.mkdtempDisposable("out/work-");
    used = folder.path;
    await fsp.copyFile("src/index.ts", join(used, basename("src/index.ts")));
  }
  return existsSync(used);
}

export async function appendConcurrently() {
  await mkdir("out", { recursive: true });
  await Promise.all(Array.from({ length: 50 }, (_, line) => fsp.appendFile("out/many.log", `${line}\n`)));
  return (await readFile("out/many.log", "utf8")).split("\n").sort();
}

export async function readManyAtOnce() {
  const texts = await Promise.all(Array.from({ length: 500 }, () => readFile("src/index.ts", "utf8")));
  return new Set(texts).size;
}

export async function streamFromHandle() {
  const file = await open("data/sales.csv");
  const { readFile: read } = await import("node:fs/promises");
  const text = await new Response(file.readableWebStream() as ReadableStream).text();
  await file.close();
  return [text, (await read("data/sales.csv")).length];
}
