import { sameAsNode } from "./compare.ts";

const files = {
  "docs/a.md": "one\r\ntwo\n\nthré€😀",
  "docs/b c.txt": "\ufeffmarked",
  "docs/deep/c.md": "c",
  "docs/deep/er/d.ts": "d",
  "bytes.bin": new Uint8Array([0, 255, 128, 65, 0xc3]),
  "lines.txt": "é line\r\n".repeat(20_000),
};
const SYSTEM = `"message", "errno", "syscall", "path", "dest"`;

sameAsNode(
  {
    "readFile, in each encoding and form": `return [
      await fsp.readFile("bytes.bin"), fs.readFileSync("docs/b c.txt", "utf8"), await fsp.readFile("bytes.bin", { encoding: "utf-8" }),
      ...["hex", "base64", "base64url", "latin1", "ascii", "utf16le"].map((encoding) => fs.readFileSync("bytes.bin", encoding)),
      await fsp.readFile(nodeUrl.pathToFileURL("docs/b c.txt"), "utf8"), fs.readFileSync(Buffer.from("docs/a.md"), null),
      await fsp.readFile(path.join(process.cwd(), "docs/../docs/a.md"), "utf8"),
      await new Promise((resolve) => fs.readFile("docs/a.md", "utf8", (...args) => resolve(args))),
      await util.promisify(fs.readFile)("docs/deep/c.md"),
    ];`,

    "system errors": `return failures([
      () => fsp.readFile("none"), () => fs.readFileSync("docs"), () => fsp.readFile("docs/a.md/x"), () => fsp.stat("none"),
      () => fs.lstatSync("none"), () => fsp.readdir("none"), () => fsp.readdir("docs/a.md"), () => fsp.access("none"),
      () => fsp.access("docs/a.md", fs.constants.X_OK), () => fsp.mkdir("docs"), () => fsp.mkdir("no/ne"), () => fsp.rmdir("docs"),
      () => fsp.unlink("none"), () => fsp.unlink("docs"), () => fsp.rm("none"), () => fsp.rm("docs"), () => fsp.rename("none", "other"),
      () => fsp.copyFile("none", "other"), () => fsp.copyFile("docs/a.md", "bytes.bin", fs.constants.COPYFILE_EXCL),
      () => fsp.writeFile("no/ne", ""), () => fsp.writeFile("docs", ""), () => fsp.writeFile("bytes.bin", "", { flag: "wx" }),
      () => fsp.open("none"), () => fsp.open("bytes.bin", "ax"), () => fsp.realpath("none"), () => fsp.opendir("none"),
      () => fsp.readFile(""), () => fs.closeSync(999), () => fsp.writeFile("none", "", { flag: "r+" }), () => fsp.rmdir("bytes.bin"),
      () => fsp.mkdir("bytes.bin", { recursive: true }), () => util.promisify(fs.stat)("none"),
    ], ${SYSTEM});`,

    "a slash at the end of a file's name": `return [fs.existsSync("bytes.bin/"), await failures([
      () => fsp.stat("bytes.bin/"), () => fs.lstatSync("bytes.bin/."), () => fsp.readFile("bytes.bin/"), () => fsp.access("bytes.bin/"),
      () => fsp.unlink("bytes.bin/"), () => fsp.rename("bytes.bin", "new/"), () => fsp.rename("bytes.bin/", "new"),
      () => fsp.writeFile("new/", ""), () => fsp.appendFile("bytes.bin/", ""), () => fsp.stat("none/"),
    ], ${SYSTEM})];`,

    "an error prints with its message": `
      const errors = await each([() => fsp.readFile("none"), () => fsp.copyFile("none", "$&"), async () => AbortSignal.abort().throwIfAborted()], (work) => work().catch((error) => error));
      return errors.map((error) => [error.stack.split("\\n")[0], Object.keys(error).sort(), util.inspect(error).includes(error.message)]);`,

    "bad arguments": `return failures([
      () => fsp.readFile(undefined), () => fs.readFileSync({}), () => fsp.readFile("a\\0b"), () => fs.readFileSync("bytes.bin", "utf9"),
      () => fsp.writeFile("x", { a: 1 }), () => fs.writeFileSync("x", 5), () => fs.writeFileSync("x", "", { flag: "q" }),
      () => fs.readFile("bytes.bin"), () => fsp.readFile(new URL("http://example.com/a")), () => fs.stat(undefined, () => {}),
      () => fsp.readFile("bytes.bin", { signal: AbortSignal.abort() }), () => fsp.writeFile("x", "", { signal: AbortSignal.abort("why") }),
    ]);`,

    "writeFile and appendFile": `
      await fsp.mkdir("w");
      await fsp.writeFile("w/a", "é"); await fsp.appendFile("w/a", Buffer.from("b")); fs.appendFileSync("w/a", "6364", "hex");
      fs.writeFileSync("w/a", new Uint16Array([0x6665]), { flag: "a" }); await fsp.writeFile("w/a", "XY", { flag: "r+" });
      await fsp.writeFile("w/b", ["a", Buffer.from("b")]); await fsp.appendFile("w/c", "new"); await fsp.truncate("w/c", 2);
      await fsp.writeFile("w/d", stream.Readable.from(["x", "y"])); await fsp.writeFile("w/e", Buffer.from("abcdef").subarray(2, 4));
      const done = await new Promise((resolve) => fs.writeFile("w/f", "", (...args) => resolve(args)));
      return [done, fs.readdirSync("w").map((name) => fs.readFileSync("w/" + name, "utf8"))];`,

    "readdir and opendir": `
      const show = (entries) => entries.map((e) => [e.parentPath, e.name, e.isFile(), e.isDirectory(), e.isSymbolicLink(), e instanceof fs.Dirent].join()).sort();
      return [
        await fsp.readdir("docs"), fs.readdirSync("docs", { recursive: true }).sort(), fs.readdirSync("docs/deep", "buffer"),
        show(await fsp.readdir("docs", { withFileTypes: true, recursive: true })), show(fs.readdirSync("./docs/", { withFileTypes: true })),
        show(await Array.fromAsync(await fsp.opendir("docs"))),
      ];`,

    "stat, access, exists and realpath": `
      const [file, link, big] = [await fsp.stat("docs/link"), fs.lstatSync("docs/link"), fs.statSync("bytes.bin", { bigint: true })];
      return [
        file.size, file.isFile(), file.isFIFO(), file.mode, file instanceof fs.Stats, Math.abs(file.mtime - file.mtimeMs) <= 1, link.isSymbolicLink(),
        big.size, typeof big.mtimeNs, fs.statSync("docs").isDirectory(), fs.statSync("none", { throwIfNoEntry: false }),
        ["docs", "none", "", undefined].map((name) => fs.existsSync(name)), await fsp.access("bytes.bin", fsp.constants.R_OK | fs.constants.W_OK),
        await fsp.realpath("docs/link"), fs.realpathSync.native("."),
      ];`,

    "making, moving, copying and removing": `
      const made = [await fsp.mkdir("m/a/b", { recursive: true }), fs.mkdirSync("m/a", { recursive: true }), await fsp.mkdir("m/c")];
      const temp = await fsp.mkdtemp("m/t-");
      await fsp.rmdir(temp); await fsp.copyFile("bytes.bin", "m/a/x"); await fsp.rename("m/a", "m/z");
      await fsp.cp("docs/deep", "m/copy/deep", { recursive: true, filter: async (from) => !from.endsWith(".ts") });
      fs.cpSync("docs/a.md", "m/new/a.md"); await fsp.cp("bytes.bin", "m/new/a.md", { force: false });
      await fsp.rm("m/c", { recursive: true }); fs.rmSync("m/none", { force: true }); fs.unlinkSync("m/z/x");
      return [made, /^m\\/t-\\w{6}$/.test(temp), fs.readdirSync("m", { recursive: true }).sort(), fs.readFileSync("m/new/a.md", "utf8"), await failures([
        () => fsp.cp("docs", "m/d"), () => fsp.cp("m", "m/in", { recursive: true }), () => fsp.cp("none", "m/n"),
        () => fsp.cp("bytes.bin", "m/new/a.md", { force: false, errorOnExist: true }), () => fsp.cp("bytes.bin", "m/new"),
      ])];`,

    glob: `return [
      ["docs/**/*.md", "docs/*", "docs/**", "docs/**/", "./docs/*.{md,txt}", "docs/a.md", "none/*", "docs/[ab]*", "do?s/*/*", "docs/**/!(*.md)", "{docs/deep,none}/*", "docs/deep/", "docs/a.md/", "docs/*/", "docs/deep/../*.md", "docs/**/er/**",
        ["docs/*.md", "docs/a.*"], process.cwd() + "/docs/*.md"].map((pattern) => fs.globSync(pattern).sort()),
      (await Array.fromAsync(fsp.glob("**/*.{md,ts}", { cwd: "docs", exclude: ["deep/er/**"] }))).sort(),
      fs.globSync("**/*.md", { cwd: "docs", exclude: (name) => name === "deep" }),
      fs.globSync("docs/deep/*.md", { withFileTypes: true }).map((entry) => [entry.name, path.resolve(entry.parentPath), entry.isFile()]),
    ];`,

    "handles and descriptors": `
      const handle = await fsp.open("h", "w+");
      const results = [await handle.write("héllo"), await handle.write(Buffer.from("-world!"), 0, 6), await handle.write("J", 0)];
      results.push(await handle.read(Buffer.alloc(4), 0, 4, 1), (await handle.stat()).size, (await handle.read()).bytesRead);
      await handle.truncate(8); await handle.sync(); await handle.close();
      const [fd, buffer] = [fs.openSync("h", "r"), Buffer.alloc(3)];
      results.push(fs.readSync(fd, buffer), buffer, fs.readFileSync(fd, "utf8"), fs.fstatSync(fd).size, await attempt(() => fs.writeSync(fd, "x")));
      fs.closeSync(fd);
      const log = await fsp.open("h", "a");
      await log.appendFile("+"); await log.close();
      return [results, await Array.fromAsync((await fsp.open("docs/a.md")).readLines()), fs.readFileSync("h", "utf8"), await attempt(() => log.stat())];`,

    "reading and writing by position, before the commit": `
      fs.copyFileSync("lines.txt", "p");
      const fd = fs.openSync("p", "r+");
      let seed = 1;
      const next = (below) => (seed = (seed * 48271) % 2147483647) % below;
      const seen = [];
      for (let step = 0; step < 150; step++) {
        const [at, length] = [next(200000), next(30000)];
        if (step % 25 === 24) fs.ftruncateSync(fd, at);
        else if (step % 3) fs.writeSync(fd, Buffer.alloc(length * 2, step), 0, length * 2, at);
        else { const bytes = Buffer.alloc(length); seen.push(fs.readSync(fd, bytes, 0, length, at), zlib.crc32(bytes)); }
      }
      const parts = [Buffer.alloc(2), Buffer.alloc(3)];
      seen.push(fs.writevSync(fd, [Buffer.from("ab"), Buffer.from("cde")], 7), fs.readvSync(fd, parts, 7), parts);
      seen.push(await util.promisify(fs.read)(fd, Buffer.alloc(2), 0, 2, 7), await util.promisify(fs.exists)("p"));
      return [seen, fs.fstatSync(fd).size, zlib.crc32(fs.readFileSync("p"))];`,

    "what the last call wrote by position": `return zlib.crc32(fs.readFileSync("p"));`,

    "a descriptor stays with its file": `
      fs.copyFileSync("lines.txt", "gone");
      const [reader, writer] = [await fsp.open("gone"), await fsp.open("first", "w")];
      fs.unlinkSync("gone"); fs.writeFileSync("gone", "another"); fs.renameSync("first", "second");
      await writer.write("followed"); await writer.close();
      const growing = await fsp.open("second");
      const before = await growing.readFile("utf8");
      fs.appendFileSync("second", " and grew");
      return [(await reader.readFile()).length, (await reader.stat()).size, fs.existsSync("first"), before, await growing.readFile("utf8")];`,

    "modes, times and links": `
      fs.mkdirSync("x/private", { recursive: true, mode: 0o700 }); fs.writeFileSync("x/run", "#!", { mode: 0o755 }); fs.writeFileSync("x/key", "k");
      fs.chmodSync("x/key", "600"); fs.chmodSync("x", 0o750); fs.copyFileSync("x/run", "x/copy"); fs.linkSync("x/run", "x/hard");
      fs.symlinkSync("../run", "x/private/link"); await fsp.symlink("private", "x/folder"); fs.symlinkSync("later", "x/dangling");
      fs.writeFileSync("x/dangling", "through"); fs.chownSync("x/key", -1, -1); fs.chmodSync("docs/deep", 0o711); fs.chmodSync("docs/deep/c.md", 0o640);
      for (const name of ["x/key", "x", "docs/deep/c.md"]) await fsp.utimes(name, 1000, new Date(2000500));
      const { O_RDONLY, O_NOFOLLOW, O_DIRECTORY } = fs.constants;
      return [
        fs.readFileSync("x/folder/link", "utf8"), fs.readlinkSync("x/folder"), fs.realpathSync("x/folder/link"), fs.readFileSync("x/later", "utf8"),
        fs.lstatSync("x/folder").size, fs.readdirSync("docs/deep"), fs.statSync("x/key").mtimeMs, fs.statSync("x/run").ino !== fs.statSync("x/key").ino, fs.statfsSync("x").bsize > 0,
        await failures([
          () => fsp.readlink("x/key"), () => fsp.symlink("run", "x/key"), () => fsp.chmod("none", 0o600), () => fsp.utimes("none", 1, 1), () => fsp.link("x/run", "x/key"),
          () => fsp.open("x/private/link", O_RDONLY | O_NOFOLLOW), () => fsp.open("x/key", O_DIRECTORY), () => fsp.open("x/folder", "wx"),
        ], ${SYSTEM}),
      ];`,

    "the modes, times and links that the last call committed": `return [
      ["x", "docs/deep", "docs/deep/c.md", ...fs.readdirSync("x").map((name) => "x/" + name)].map((name) => [name, fs.lstatSync(name).mode.toString(8)]),
      ["x/key", "x", "docs/deep/c.md"].map((name) => fs.statSync(name).mtimeMs), fs.readlinkSync("x/private/link"),
    ];`,

    "the temporary folder": `
      const folder = await fsp.mkdtemp(path.join(os.tmpdir(), "t-"));
      await fsp.cp("docs/deep", folder + "/deep", { recursive: true }); await fsp.writeFile(folder + "/a", "hello", { mode: 0o700 });
      const handle = await fsp.open(folder + "/a", "r+");
      await handle.write("J", 0); await handle.truncate(4); await handle.close(); await fsp.symlink("a", folder + "/link");
      const seen = [await fsp.readFile(folder + "/link", "utf8"), await failures([() => fsp.rmdir(folder), () => fsp.rm(folder), () => fsp.readFile(folder + "/none"), () => fsp.mkdir(folder)])];
      await fsp.rename(folder, "from-temp");
      return [seen, fs.existsSync(folder), fs.readdirSync("from-temp", { recursive: true }).sort(), fs.statSync("from-temp/a").mode, fs.readlinkSync("from-temp/link")];`,

    "the module can be patched": `
      const { open } = fs, opened = [];
      fs.open = (name, ...rest) => (opened.push(name), open(name, ...rest));
      function Child(...args) { fs.ReadStream.apply(this, args); }
      Child.prototype = Object.create(fs.ReadStream.prototype);
      const chunks = await new Child("docs/deep/c.md", "utf8").toArray();
      fs.open = open;
      return [opened, chunks, Object.assign(Object.create(fs.Stats.prototype), fs.statSync("docs")).isDirectory()];`,

    "file streams": `
      await streamPromises.pipeline(fs.createReadStream("lines.txt"), zlib.createGzip(), fs.createWriteStream("lines.gz"));
      const lines = await Array.fromAsync(readline.createInterface({ input: fs.createReadStream("lines.gz").pipe(zlib.createGunzip()), crlfDelay: Infinity }));
      const [out, seen] = [fs.createWriteStream("s", { flags: "a" }), []];
      for (const name of ["open", "ready", "finish", "close"]) out.on(name, () => seen.push(name));
      out.write("a"); out.write(Buffer.from("b")); out.end("c");
      await events.once(out, "close");
      const hash = nodeCrypto.createHash("sha1");
      await streamPromises.pipeline(fs.createReadStream("lines.txt"), hash);
      return [
        lines.length, new Set(lines), seen, out.bytesWritten, fs.readFileSync("s", "utf8"), hash.digest("hex"),
        await fs.createReadStream("docs/a.md", { start: 5, end: 14, encoding: "utf8", highWaterMark: 2 }).toArray(),
        await attempt(() => fs.createReadStream("none").toArray(), ${SYSTEM}),
        await attempt(() => Array.fromAsync(readline.createInterface({ input: fs.createReadStream("none") }))),
      ];`,

    path: `
      const paths = ["", ".", "..", "/", "//a", "a/b/", "/a/../../b", "a.b.c", ".rc", "a/.rc.js", "a.", "a\\\\b", "../x/./y//"];
      return [
        paths.map((p) => [path.normalize(p), path.dirname(p), path.basename(p), path.extname(p), path.parse(p), path.isAbsolute(p), path.join("x", p), path.relative("/a/c", path.resolve("/a", p))]),
        path.resolve(), path.resolve("a", "b"), path.relative("", "a/b"), path.join(), path.basename("a/b.md", ".md"), path.format({ dir: "a", name: "b", ext: "c" }),
        path.format({ root: "/", base: "x" }), path.posix.sep, path.delimiter, path.matchesGlob("a/b.md", "**/*.md"), path.matchesGlob("a/b.md", "*.md"),
        await failures([() => path.join("a", undefined), () => path.resolve(1), () => path.extname(null)]),
      ];`,
  },
  { files, links: { "docs/link": "a.md" } },
);
