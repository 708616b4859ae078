import { Hosts } from "../../capabilities/shell/hosts.ts";
import { Shell, type ShellOptions } from "../../capabilities/shell/shell.ts";
import { listRuntimeFiles } from "../../sandbox/effects/files/rules.ts";
import { type Project, projectBounds } from "../project/project.ts";

export function createShell(project: Project, options: Omit<ShellOptions, "bounds" | "hosts">): Shell {
  const bounds = projectBounds(project, options.env);
  // The plugins folder stays writable, for `git checkout`. That is safe, since saving a plugin doesn't activate it.
  const readOnly = listRuntimeFiles(bounds, project.folder);
  return new Shell({ ...options, bounds: { ...bounds, readOnly }, hosts: new Hosts(project.state) });
}
