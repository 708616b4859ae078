import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { PluginDetails } from "../../../../app/service/plugins.ts";
import { clip, count } from "../../../../base/text.ts";
import type { ProjectStatus } from "../../api.ts";
import { linkTo } from "../data/route.ts";
import { toSentence } from "../format.ts";
import { FolderProblems } from "../review/folder.tsx";
import { Choice, LinkButton, Search } from "../ui/controls.tsx";
import { Icon } from "../ui/icon.tsx";
import { Badge, Callout, Empty, Head, usePaged } from "../ui/parts.tsx";

export function StateBadge(plugin: Pick<PluginDetails, "state" | "probation" | "disabled">): JSX.Element {
  const { state, probation, disabled } = plugin;
  if (disabled) return <Badge>Disabled</Badge>;
  if (!probation)
    return <Badge tone={state === "proven" ? "good" : state === "paused" ? "bad" : "plain"}>{toSentence(state)}</Badge>;
  const { successes, needed, crashes } = probation;
  return (
    <Badge tone={crashes > 0 ? "bad" : "warn"}>
      Probation · {successes}/{needed} calls{crashes > 0 && ` · ${count(crashes, "crash", "crashes")}`}
    </Badge>
  );
}

const STATES: [string, string][] = [
  ["", "Any state"],
  ["proven", "Proven"],
  ["probation", "On probation"],
  ["paused", "Paused"],
];

export function PluginsPage({ status }: { status: ProjectStatus }): JSX.Element {
  const { plugins, generation, lostGates, problems, safeMode } = status;
  const [search, setSearch] = useState("");
  const [wanted, setWanted] = useState("");
  const word = search.trim().toLowerCase();
  const found = plugins.filter(
    ({ name, tools, state }) => (!wanted || state === wanted) && [name, ...tools].some((text) => text.includes(word)),
  );
  const [shown, more] = usePaged(found, 50, "plugins");
  return (
    <div class="page">
      <Head
        title="Plugins"
        about={`Generation ${generation} has ${count(plugins.length, "plugin")}. A new version is on probation until enough of its calls have succeeded.`}
      />
      <FolderProblems problems={problems} />
      {lostGates.map(({ plugin, tools }) => (
        <Callout key={plugin} tone="warn">
          A crash took away the gate of {plugin}, so each call of {tools.join(", ")} asks a person.
        </Callout>
      ))}
      {plugins.length === 0 ? (
        <Empty
          icon="plugins"
          title="No plugin is active"
          action={<LinkButton page="chat" label="Ask for a tool" primary />}
        >
          Have the agent write one, start your own with <code>rho new NAME</code>, or bring one in with{" "}
          <code>rho add</code>.
        </Empty>
      ) : (
        <>
          <div class="filters">
            <Search label="Find a plugin or a tool" value={search} onChange={setSearch} />
            <Choice label="State" value={wanted} options={STATES} onChange={setWanted} />
          </div>
          <ul class="card list links divided">
            {shown.map((plugin) => (
              <li key={plugin.name}>
                <a class="row" href={linkTo("plugins", plugin.name)}>
                  <span class="tile">
                    <Icon name="plugins" />
                  </span>
                  <span class="grow">
                    <b>{plugin.name}</b> <span class="muted small">{plugin.version}</span>
                    <span class="muted mono clip">{clip(plugin.tools.join(", "), 200) || "no tools"}</span>
                    {!safeMode && plugin.reason && <span class="bad small">{plugin.reason}</span>}
                    {plugin.probation?.kept && <span class="warn small">{plugin.probation.kept}</span>}
                  </span>
                  <StateBadge {...plugin} />
                </a>
              </li>
            ))}
            {found.length === 0 && <li class="pad muted">No plugin matches that.</li>}
          </ul>
          {more}
        </>
      )}
    </div>
  );
}
