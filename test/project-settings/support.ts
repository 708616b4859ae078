import { findProject } from "../../app/project/project.ts";
import { acceptRequests, listRequests } from "../../app/project-settings/accepting.ts";
import { readProjectSettings } from "../../app/project-settings/settings.ts";
import { openApp } from "../support/app.ts";
import { project } from "../support/rho.ts";

export const frontMatter = (fields, body = "") => `---\n${JSON.stringify(fields)}\n---\n${body}`;

/** A scratch project, with ways to read its settings and to run the agent in it. */
export function startProject(files = {}) {
  const at = project(files, "my prôject");
  const place = () => findProject({ cwd: at.root, home: at.home }, {});
  return {
    ...at,
    place,
    settings: (users = {}) => readProjectSettings(place(), users),
    acceptAll: async () => acceptRequests(place(), (await listRequests(place())).digest),
    open: (options = {}) => openApp({ cwd: at.root, home: at.home, agent: true, ...options }),
    /** One run of a scripted agent. `heard` has what it was given before each of its replies. */
    async run(replies, options = {}) {
      const [heard, events] = [[], []];
      const script = (turn) => replies[heard.push(turn) - 1] ?? { text: "Done." };
      await using app = await this.open({ script, onEvent: (event) => events.push(event), ...options });
      const result = await app.agent.prompt("Do it.");
      return { result, heard, of: (type) => events.filter((event) => event.type === type) };
    },
  };
}

export const calling = (tool, input) => ({ calls: [{ tool, input }] });
