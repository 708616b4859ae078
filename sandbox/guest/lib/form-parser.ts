import { MIMEType } from "node:util";
import { parseMultipart } from "@remix-run/multipart-parser";

/** Turns the parser's limits off: the body is in memory already, so the isolate's memory limit bounds it. */
const UNLIMITED = { maxFileSize: Infinity, maxParts: Infinity, maxTotalSize: Infinity };

/** In a form's field names and file names, the quote, CR and LF are percent-encoded. */
const unescapeName = (name: string): string => name.replace(/%(22|0D|0A)/gi, decodeURIComponent);

export function parseForm(bytes: Uint8Array, type: string): FormData {
  const form = new FormData();
  if (/^application\/x-www-form-urlencoded/i.test(type)) {
    for (const [name, value] of new URLSearchParams(new TextDecoder().decode(bytes))) form.append(name, value);
    return form;
  }
  if (!/^multipart\/form-data/i.test(type)) {
    throw new TypeError('Content-Type was not one of "multipart/form-data" or "application/x-www-form-urlencoded".');
  }
  try {
    const boundary = new MIMEType(type).params.get("boundary") ?? "";
    for (const part of parseMultipart(bytes, { boundary, ...UNLIMITED })) {
      const { name = "", filename, mediaType = "text/plain" } = part;
      const value =
        filename === undefined ? part.text : new File([part.bytes], unescapeName(filename), { type: mediaType });
      form.append(unescapeName(name), value);
    }
  } catch (cause) {
    throw new TypeError("Failed to parse body as FormData.", { cause });
  }
  return form;
}
