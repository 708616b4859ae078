import type { Capability } from "../../kernel/capability.ts";
import { builtInTool } from "../built-in-tool.ts";
import { EditInput, FindInput, GrepInput, ReadInput, WriteInput } from "./schemas.ts";
import type { FilesOptions, Workspace } from "./workspace.ts";

/** The file tools, for the agent and for the plugins that may call them. Their code is loaded on first use. */
export const files = (options: FilesOptions): Capability => ({
  name: "files",
  setup(ctx) {
    let opened: Promise<Workspace> | undefined;
    const workspace = (): Promise<Workspace> =>
      (opened ??= import("./workspace.ts").then(({ Workspace }) => new Workspace(ctx, options)));

    const read = builtInTool({
      name: "read",
      description:
        "Reads a file, lists a folder or shows a picture. Each line comes as LINE:HH|text, and LINE:HH is its " +
        "anchor for edit. A long file comes in parts.",
      parameters: ReadInput,
      run: async (input, call) => (await import("./read.ts")).read(await workspace(), input, call),
    });
    const write = builtInTool({
      name: "write",
      description: "Writes a whole file, and makes the folders on the way. To change part of a file, use edit.",
      parameters: WriteInput,
      run: async (input, call) => (await import("./write.ts")).write(await workspace(), input, call),
    });
    const edit = builtInTool({
      name: "edit",
      description:
        "Changes a file: all of the edits, or none. They all refer to the file as it is before the call, and must " +
        "not overlap. Take anchors from read, grep or an earlier edit's result, and leave LINE:HH| out of new " +
        "text. Adding or deleting lines breaks the anchors below, so put a file's edits in one call.",
      parameters: EditInput,
      run: async (input, call) => (await import("./edit.ts")).edit(await workspace(), input, call),
    });
    const grep = builtInTool({
      name: "grep",
      description:
        "Searches the text of files with ripgrep, leaving out what .gitignore names. Each match comes as " +
        "PATH:LINE:HH|text, with its anchor for edit.",
      parameters: GrepInput,
      run: async (input, call) => (await import("./search.ts")).grep(await workspace(), input, call),
    });
    const find = builtInTool({
      name: "find",
      description: "Finds files by a glob, leaving out what .gitignore names.",
      parameters: FindInput,
      run: async (input, call) => (await import("./search.ts")).find(await workspace(), input, call),
    });
    for (const tool of [read, write, edit, grep, find]) ctx.tool(tool);
  },
});
