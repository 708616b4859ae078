// Small files of each kind, made here so that every byte can be seen.
import { deflateSync } from "node:zlib";

export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);

/** Makes a PDF with a page for each text. An empty text gives a page like a scan, and a Buffer is raw page content. */
export function pdf(pages: (string | Buffer)[], trailer = "", font = "/Subtype /Type1 /BaseFont /Helvetica") {
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, n) => `${4 + 2 * n} 0 R`).join(" ")}] >>`,
    `<< /Type /Font ${font} >>`,
    ...pages.flatMap((page, n) => {
      const drawn =
        page === "" ? "0 0 9 9 re f" : typeof page === "string" ? `BT /F 9 Tf 9 700 Td (${page}) Tj ET` : page;
      const stream = deflateSync(drawn, { level: 1 }).toString("latin1");
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> /Contents ${5 + 2 * n} 0 R >>`,
        `<< /Filter /FlateDecode /Length ${stream.length} >>\nstream\n${stream}\nendstream`,
      ];
    }),
  ];
  let file = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [n, object] of objects.entries()) {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${n + 1} 0 obj\n${object}\nendobj\n`;
  }
  const end = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R ${trailer} >>\nstartxref\n${file.length}\n%%EOF\n`;
  return Buffer.from(file + table + end, "latin1");
}

const hash = `<${"ab".repeat(32)}>`;
export const NEEDS_PASSWORD = pdf(
  ["Hidden"],
  `/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${hash} /U ${hash} >>`,
);

/** A PDF whose font is not embedded, and needs one of Adobe's character maps. */
export const JAPANESE = pdf(
  [Buffer.from("BT /F 9 Tf 9 700 Td <65E5672C> Tj ET")],
  "",
  "/Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H /DescendantFonts [<< /Type /Font /Subtype /CIDFontType0 /BaseFont /HeiseiMin-W3 /FontDescriptor << /FontName /HeiseiMin-W3 /Flags 6 >> >>]",
);

export const pagesOf = (count: number) => pdf(Array.from({ length: count }, (_, n) => `Leaf ${n + 1}`));
