// Packages for files, archives, documents and pictures.
import type { Cases } from "./case.ts";

const FS = 'import fs from "node:fs";';
const DIGEST = `import { hash } from "node:crypto"; const digest = (bytes) => hash("sha256", bytes);`;

export const FILES_AND_DOCUMENTS: Cases = {
  glob: {
    imports: 'import { glob, globSync } from "glob";',
    body: 'return [(await glob("**/*.{ts,js}", { ignore: "node_modules/**" })).sort(), globSync("views/*.ejs").sort()];',
  },
  "fast-glob": {
    imports: 'import fg from "fast-glob";',
    body: 'return [(await fg(["src/**", "!**/b.ts"])).sort(), fg.sync("data/*").sort()];',
  },
  globby: {
    imports: 'import { globby } from "globby";',
    body: 'return (await globby(["src", "!src/a.ts"], { gitignore: true })).sort();',
  },
  minimatch: {
    imports: 'import { minimatch } from "minimatch";',
    body: 'return [minimatch("bar.foo", "*.+(bar|foo)"), minimatch("a/.b", "a/*")];',
  },
  ignore: {
    imports: 'import ignore from "ignore";',
    body: 'return ignore().add([".abc/*", "!.abc/d/"]).filter([".abc/a.js", ".abc/d/e.js"]);',
  },
  "fs-extra": {
    imports: 'import fs from "fs-extra";',
    body: 'await fs.copy("src", "out/copy"); await fs.outputJson("out/a/b.json", { a: 1 }); await fs.move("out/a", "out/copy/a"); await fs.remove("out/copy/deep"); return [await fs.readJson("out/copy/a/b.json"), fs.readdirSync("out/copy"), await fs.pathExists("out/a")];',
  },
  rimraf: {
    imports: `${FS} import { rimraf } from "rimraf";`,
    body: 'fs.cpSync("src", "out/copy", { recursive: true }); return [await rimraf("out/copy"), fs.readdirSync("out")];',
  },
  tmp: {
    imports: `${FS} import tmp from "tmp";`,
    body: 'const file = tmp.fileSync({ postfix: ".txt" }); fs.writeSync(file.fd, "hi"); const text = fs.readFileSync(file.name, "utf8"); file.removeCallback(); return [text, fs.existsSync(file.name)];',
  },
  tar: {
    imports: `${FS} import * as tar from "tar";`,
    body: 'await tar.create({ gzip: true, file: "out/a.tgz" }, ["src"]); fs.mkdirSync("out/x"); await tar.extract({ file: "out/a.tgz", cwd: "out/x" }); return [fs.readdirSync("out/x", { recursive: true }).sort(), fs.readFileSync("out/x/src/b.ts", "utf8")];',
  },
  archiver: {
    imports: `${FS} import { once } from "node:events"; import * as archiver from "archiver";`,
    body: `const output = fs.createWriteStream("out/a.zip"); const options = { zlib: { level: 9 } };
      const archive = archiver.ZipArchive ? new archiver.ZipArchive(options) : archiver.default("zip", options);
      archive.pipe(output); archive.append("cheese", { name: "a.txt" }); archive.directory("src/", "src"); archive.finalize();
      await once(output, "close"); return [archive.pointer(), fs.statSync("out/a.zip").size];`,
  },
  jszip: {
    imports: 'import JSZip from "jszip";',
    body: 'const bytes = await new JSZip().file("a/hi.txt", "Hello").generateAsync({ type: "nodebuffer", compression: "DEFLATE" }); return (await JSZip.loadAsync(bytes)).file("a/hi.txt").async("string");',
  },
  "adm-zip": {
    imports: `${FS} import AdmZip from "adm-zip";`,
    body: 'const zip = new AdmZip(); zip.addLocalFolder("src"); zip.writeZip("out/a.zip"); new AdmZip("out/a.zip").extractAllTo("out/x", true); return [fs.readdirSync("out/x", { recursive: true }).sort(), fs.readFileSync("out/x/b.ts", "utf8")];',
  },
  fflate: {
    imports: 'import * as fflate from "fflate";',
    body: 'return fflate.strFromU8(fflate.decompressSync(fflate.compressSync(fflate.strToU8("Hello world!"), { level: 6, mem: 8 })));',
  },
  exceljs: {
    imports: 'import ExcelJS from "exceljs";',
    body: 'const book = new ExcelJS.Workbook(); book.addWorksheet("S").addRow([1, "é", new Date(0)]); await book.xlsx.writeFile("out/a.xlsx"); return (await new ExcelJS.Workbook().xlsx.readFile("out/a.xlsx")).worksheets[0].getRow(1).values.slice(1);',
  },
  xlsx: {
    imports: 'import XLSX from "xlsx";',
    body: 'XLSX.writeFile(XLSX.readFile("data/people.csv"), "out/a.xlsx"); const book = XLSX.readFile("out/a.xlsx"); return XLSX.utils.sheet_to_json(book.Sheets[book.SheetNames[0]]);',
  },
  "pdf-lib": {
    imports: `${DIGEST} import { PDFDocument, StandardFonts } from "pdf-lib";`,
    body: 'const pdf = await PDFDocument.create({ updateMetadata: false }); pdf.addPage().drawText("Hi", { font: await pdf.embedFont(StandardFonts.TimesRoman) }); const bytes = await pdf.save(); return [digest(bytes), (await PDFDocument.load(bytes)).getPageCount()];',
  },
  pdfkit: {
    imports: `${FS} ${DIGEST} import { once } from "node:events"; import PDFDocument from "pdfkit";`,
    body: 'const doc = new PDFDocument({ info: { CreationDate: new Date(0) } }); const output = doc.pipe(fs.createWriteStream("out/a.pdf")); doc.font("Times-Roman").fontSize(25).text("Hello", 100, 100); doc.end(); await once(output, "finish"); return digest(fs.readFileSync("out/a.pdf"));',
  },
  mammoth: {
    imports: `${FS} import JSZip from "jszip"; import mammoth from "mammoth";`,
    also: ["jszip"],
    body: `const xml = '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body><w:p><w:r><w:rPr><w:b/></w:rPr><w:t>Hi</w:t></w:r></w:p></w:body></w:document>';
      fs.writeFileSync("out/a.docx", await new JSZip().file("word/document.xml", xml).generateAsync({ type: "nodebuffer" }));
      return mammoth.convertToHtml({ path: "out/a.docx" });`,
  },
  jimp: {
    imports: `${DIGEST} import { Jimp } from "jimp";`,
    body: 'await new Jimp({ width: 40, height: 20, color: 0xff8800ff }).write("out/a.png"); const image = (await Jimp.read("out/a.png")).resize({ w: 10 }); return [image.height, digest(await image.getBuffer("image/jpeg"))];',
  },
  pngjs: {
    imports: `${FS} import { once } from "node:events"; import { PNG } from "pngjs";`,
    body: 'const png = new PNG({ width: 2, height: 1 }); png.data.fill(200); await once(png.pack().pipe(fs.createWriteStream("out/a.png")), "finish"); const [data] = await once(fs.createReadStream("out/a.png").pipe(new PNG()), "parsed"); return [data, PNG.sync.read(fs.readFileSync("out/a.png")).width];',
  },
  qrcode: {
    imports: `${FS} import QRCode from "qrcode";`,
    body: 'await QRCode.toFile("out/a.png", "Hi"); return [fs.readFileSync("out/a.png", "base64"), await QRCode.toDataURL("I am a pony!")];',
  },
  "file-type": {
    imports: `${FS} import { fileTypeFromFile } from "file-type";`,
    body: 'fs.writeFileSync("out/a", "GIF89a" + " ".repeat(20)); return fileTypeFromFile("out/a");',
  },
};
