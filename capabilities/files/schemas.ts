import * as Type from "typebox/type";
import { strictObject, withDefault } from "../../base/schema.ts";

const text = (description: string): Type.TString => Type.String({ description });
const flag = (description: string): Type.TOptional<Type.TBoolean> => Type.Optional(Type.Boolean({ description }));

const path = text("A path from the project's root");
const searchPath = withDefault(text("A folder or file to search in"), ".");
const anchor = text('LINE:HH as it was shown, like "12:a3"');

export type ReadInput = Type.Static<typeof ReadInput>;
export const ReadInput = strictObject({
  path,
  offset: withDefault(Type.Integer({ description: "The first line to show", minimum: 1 }), 1),
  limit: withDefault(Type.Integer({ description: "How many lines to show", minimum: 1 }), 2000),
});

export type WriteInput = Type.Static<typeof WriteInput>;
export const WriteInput = strictObject({ path, content: text("The file's text") });

const SetLine = strictObject({ anchor, new_text: text("One or more lines to put in its place") });
const InsertAfter = strictObject({
  anchor: text('LINE:HH, or "0" for the top of the file'),
  text: text("The new lines"),
});
const ReplaceLines = strictObject({
  start_anchor: anchor,
  end_anchor: anchor,
  new_text: text('What to put in their place. "" deletes them.'),
});

export type Replacement = Type.Static<typeof Replacement>;
const Replacement = strictObject({
  old_text: Type.String({ description: "Exact text, which must occur once", minLength: 1 }),
  new_text: text("What to put in its place"),
  all: flag("Replace every occurrence"),
});

const Edit = strictObject(
  {
    set_line: Type.Optional(SetLine),
    replace_lines: Type.Optional(ReplaceLines),
    insert_after: Type.Optional(InsertAfter),
    replace: Type.Optional(Replacement),
  },
  { description: "Exactly one of the four" },
);

export type EditInput = Type.Static<typeof EditInput>;
export const EditInput = strictObject({ path, edits: Type.Array(Edit, { minItems: 1, maxItems: 1000 }) });

export type GrepInput = Type.Static<typeof GrepInput>;
export const GrepInput = strictObject({
  pattern: Type.String({ description: "A regular expression, in Rust's syntax", minLength: 1, maxLength: 10_000 }),
  path: searchPath,
  glob: Type.Optional(text('Only files that match, like "*.ts" or "src/**/*.{ts,tsx}"')),
  ignore_case: flag("Match either case"),
  literal: flag("Take the pattern as plain text"),
  context: withDefault(Type.Integer({ description: "Lines to show around each match", minimum: 0, maximum: 20 }), 0),
  limit: withDefault(Type.Integer({ description: "How many matches to show", minimum: 1, maximum: 1000 }), 100),
});

export type FindInput = Type.Static<typeof FindInput>;
export const FindInput = strictObject({
  pattern: text('Like "src/**/*.ts". With no slash, like "*.md", it matches names at any depth.'),
  path: searchPath,
  limit: withDefault(Type.Integer({ description: "How many files to show", minimum: 1, maximum: 10_000 }), 500),
});
