import { Hosts } from "../../capabilities/shell/hosts.ts";
import { Shell, type ShellOptions } from "../../capabilities/shell/shell.ts";
import { rhosOwn } from "../../sandbox/effects/files/rules.ts";
import { type Project, projectBounds } from "../project/project.ts";

export function createShell(project: Project, options: Omit<ShellOptions, "bounds" | "hosts">): Shell {
  const bounds = projectBounds(project, options.env);
  // Commands may write the plugins folder, as git must: what is in it is only a request.
  const readOnly = rhosOwn(bounds, project.folder);
  return new Shell({ ...options, bounds: { ...bounds, readOnly }, hosts: new Hosts(project.state) });
}
