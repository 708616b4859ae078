import * as Type from "typebox/type";
import type { Artifacts } from "../../agent/context/artifacts.ts";
import { findCaller } from "../../agent/loop/callers.ts";
import { MAX_RESULT_CHARS } from "../../agent/loop/results.ts";
import { invalidInput } from "../../base/errors.ts";
import { strictObject, withDefault } from "../../base/schema.ts";
import type { Tool } from "../../kernel/capability.ts";
import { builtInTool } from "../built-in-tool.ts";

/** Room for the line that ends a page, so that a page is never itself too long. */
const FOOTER_CHARS = 120;
/** A page starts at the start of the matching line, but no more than this far before the match. */
const LEAD_CHARS = 200;

type Input = Type.Static<typeof Input>;
const Input = strictObject({
  id: Type.String({ description: "The artifact's id" }),
  offset: withDefault(Type.Integer({ minimum: 0, description: "Where to start" }), 0),
  limit: Type.Optional(Type.Integer({ minimum: 1, description: "How much to read, if less than a page" })),
  find: Type.Optional(
    Type.String({ description: "Starts at the next line that holds exactly this text", minLength: 1 }),
  ),
});

const splitsPair = (text: string, place: number): boolean => (text.codePointAt(place - 1) ?? 0) > 0xffff;

/** Returns a part of `text`, with a footer that gives the next offset. Consecutive pages add up to the whole. */
function readPage(text: string, input: Input, maxChars: number): string {
  const { offset, limit = maxChars, find } = input;
  if (offset >= text.length) throw invalidInput(`The artifact ends at ${text.length}.`, "Give a smaller offset.");
  let start = offset;
  if (find !== undefined) {
    const found = text.indexOf(find, offset);
    if (found < 0) return `[That text is not in characters ${offset} to ${text.length}.]`;
    start = Math.max(offset, text.lastIndexOf("\n", found - 1) + 1, found - LEAD_CHARS);
  }
  if (splitsPair(text, start)) start--;
  let end = Math.min(text.length, start + Math.min(limit, maxChars - FOOTER_CHARS));
  if (splitsPair(text, end)) end++;
  const next = end < text.length ? `The next offset is ${end}.` : "That is the end.";
  return `${text.slice(start, end)}\n[Characters ${start} to ${end} of ${text.length}. ${next}]`;
}

export const readArtifact = (artifacts: Artifacts): Tool<never> =>
  builtInTool({
    name: "read_artifact",
    description: "Reads on in a result that was shortened. That result gives the id. Places are counted in characters.",
    parameters: Input,
    run: async (input, call) =>
      readPage(await artifacts.read(input.id), input, findCaller(call)?.maxResultChars ?? MAX_RESULT_CHARS),
  });
