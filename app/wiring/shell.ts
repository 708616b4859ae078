import { Hosts } from "../../capabilities/shell/hosts.ts";
import { Shell, type ShellOptions } from "../../capabilities/shell/shell.ts";
import { listRuntimeFiles } from "../../sandbox/effects/files/rules.ts";
import { type Project, projectBounds } from "../project/project.ts";

export function createShell(project: Project, options: Omit<ShellOptions, "bounds" | "hosts">): Shell {
  const bounds = projectBounds(project, options.env);
  // Commands may write the plugins folder, because git must. That is safe: nothing in the folder runs until it is
  // approved.
  const readOnly = listRuntimeFiles(bounds, project.folder);
  return new Shell({ ...options, bounds: { ...bounds, readOnly }, hosts: new Hosts(project.state) });
}
