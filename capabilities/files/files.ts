import { type BuiltInTool, builtInTool } from "../../kernel/built-in-tools.ts";
import type { Call, Capability } from "../../kernel/capability.ts";
import { object, text, whole } from "../schema.ts";
import type { EditInput } from "./edit.ts";
import type { ReadInput } from "./read.ts";
import type { FindInput, GrepInput } from "./search.ts";
import type { FilesOptions, Workspace } from "./workspace.ts";
import type { WriteInput } from "./write.ts";

const path = text("A path from the project's root");
const within = { ...text("A folder or file to search in"), default: "." };
const anchor = text('LINE:HH as it was shown, like "12:a3"');
const flag = (description: string): object => ({ type: "boolean", description });

const EDIT = {
  ...object(
    {
      set_line: object({ anchor, new_text: text("One or more lines to put in its place") }),
      replace_lines: object({
        start_anchor: anchor,
        end_anchor: anchor,
        new_text: text('What to put in their place. "" deletes them.'),
      }),
      insert_after: object({ anchor: text('LINE:HH, or "0" for the top of the file'), text: text("The new lines") }),
      replace: object(
        {
          old_text: { ...text("Exact text, which must occur once"), minLength: 1 },
          new_text: text("What to put in its place"),
          all: flag("Replace every occurrence"),
        },
        ["old_text", "new_text"],
      ),
    },
    [],
  ),
  description: "Exactly one of the four",
};

type Run<Input> = (workspace: Workspace, input: Input, call: Call) => unknown;

/** The project's files, for the agent and for the plugins that may call these tools. */
export const files = (options: FilesOptions): Capability => ({
  name: "files",
  setup(ctx) {
    let opened: Promise<Workspace> | undefined;
    function offer<Input>(tool: Omit<BuiltInTool<Input>, "run">, load: () => Promise<Run<Input>>): void {
      ctx.tool(
        builtInTool<Input>({
          ...tool,
          async run(input, call) {
            opened ??= import("./workspace.ts").then(({ Workspace }) => new Workspace(ctx, options));
            const [workspace, run] = await Promise.all([opened, load()]);
            return run(workspace, input, call);
          },
        }),
      );
    }

    offer<ReadInput>(
      {
        name: "read",
        description:
          "Reads a file, lists a folder or shows a picture. Each line comes as LINE:HH|text, and LINE:HH is its " +
          "anchor for edit. A long file comes in parts.",
        parameters: object(
          {
            path,
            offset: { type: "integer", description: "The first line to show", minimum: 1, default: 1 },
            limit: { type: "integer", description: "How many lines to show", minimum: 1, default: 2000 },
          },
          ["path"],
        ),
      },
      async () => (await import("./read.ts")).read,
    );
    offer<WriteInput>(
      {
        name: "write",
        description: "Writes a whole file, and makes the folders on the way. To change part of a file, use edit.",
        parameters: object({ path, content: text("The file's text") }),
      },
      async () => (await import("./write.ts")).write,
    );
    offer<EditInput>(
      {
        name: "edit",
        description:
          "Changes a file: all of the edits, or none. They all refer to the file as it is before the call, and must " +
          "not overlap. Take anchors from read, grep or an earlier edit's answer, and leave LINE:HH| out of new " +
          "text. Adding or deleting lines voids the anchors below them, so put a file's edits in one call.",
        parameters: object({ path, edits: { type: "array", items: EDIT, minItems: 1, maxItems: 1000 } }),
      },
      async () => (await import("./edit.ts")).edit,
    );
    offer<GrepInput>(
      {
        name: "grep",
        description:
          "Searches the text of files with ripgrep, leaving out what .gitignore names. Each match comes as " +
          "PATH:LINE:HH|text, with its anchor for edit.",
        parameters: object(
          {
            pattern: { ...text("A regular expression, in Rust's syntax"), minLength: 1, maxLength: 10_000 },
            path: within,
            glob: text('Only files that match, like "*.ts" or "src/**/*.{ts,tsx}"'),
            ignore_case: flag("Match either case"),
            literal: flag("Take the pattern as plain text"),
            context: whole("Lines to show around each match", 0, 20, 0),
            limit: whole("How many matches to show", 1, 1000, 100),
          },
          ["pattern"],
        ),
      },
      async () => (await import("./search.ts")).grep,
    );
    offer<FindInput>(
      {
        name: "find",
        description: "Finds files by a glob, leaving out what .gitignore names.",
        parameters: object(
          {
            pattern: text('Like "src/**/*.ts". With no slash, like "*.md", it matches names at any depth.'),
            path: within,
            limit: whole("How many files to show", 1, 10_000, 500),
          },
          ["pattern"],
        ),
      },
      async () => (await import("./search.ts")).find,
    );
  },
});
