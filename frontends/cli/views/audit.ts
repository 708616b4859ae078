import type { AuditEvent, Verified } from "../../../app/project/audit-log.ts";
import { isObject } from "../../../base/json.ts";
import { clip, count } from "../../../base/text.ts";
import { bold, dim, green, joined, lines, next, paragraphs, red, type Text, t } from "../../shared/text.ts";
import { dateTime } from "../../shared/words.ts";

/** Bookkeeping such as the hash chain and ids, and the fields that `eventView` prints first. */
const NOT_SHOWN = new Set(["v", "run", "seq", "time", "type", "prev", "hash", "call", "request", "ok", "tool"]);
const MAX_VALUE_CHARS = 200;

function fieldView(name: string, value: unknown): Text | undefined {
  if (NOT_SHOWN.has(name) || (Array.isArray(value) && value.length === 0 && !/^(in|out)put$/.test(name)))
    return undefined;
  if (name === "durationMs") return dim(`${Number(value).toFixed(1)} ms`);
  if (name === "origin" && isObject(value)) {
    const who = value.kind === "user" ? "user" : `${value.kind}:${value.name}`;
    return t`${dim("origin=")}${clip(who, MAX_VALUE_CHARS)}`;
  }
  if (name === "error" && isObject(value)) return red(clip(`${value.code}: ${value.message}`, MAX_VALUE_CHARS));
  return t`${dim(`${name}=`)}${clip(JSON.stringify(value), MAX_VALUE_CHARS)}`;
}

export const eventView = (event: AuditEvent): Text =>
  joined(
    " ",
    dim(dateTime(event.time)),
    event.type.padEnd("tool.refused".length),
    typeof event.tool === "string" && bold(clip(event.tool, MAX_VALUE_CHARS)),
    Object.entries(event).map(([name, value]) => fieldView(name, value)),
  );

export function verifiedView({ ok, files, lines: checked, lastHash, problems }: Verified): Text {
  if (!ok) {
    return paragraphs(
      lines(
        problems.map(({ file, line, code, message }) => [
          t`${red("✗")} ${bold(line === undefined ? file : `${file}:${line}`)} ${red(code)}`,
          t`  ${message}`,
        ]),
      ),
      lines("The log is not as rho wrote it.", next("rho audit", "shows what it holds now.")),
    );
  }
  if (files === 0) return lines("This project has no audit log yet.", next("rho status"));
  return lines(
    t`${green("✓")} The log is whole: ${count(checked, "line")} in ${count(files, "file")}.`,
    t`${dim("Last hash:")} ${lastHash}. Kept elsewhere, it shows later that nothing up to here was rewritten.`,
    next("rho audit --last 20"),
  );
}
