import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { ProjectStatus } from "../api.ts";
import { chat, connection } from "./data/live.ts";
import { linkTo } from "./data/route.ts";
import { useStore } from "./data/store.ts";
import { toTitle } from "./format.ts";
import { Toasts } from "./notices.tsx";
import { ThemeSwitch } from "./theme.tsx";
import { Button } from "./ui/controls.tsx";
import { Icon, type IconName } from "./ui/icon.tsx";
import { Badge, usePaged } from "./ui/parts.tsx";

export function Navigation({ parts, status }: { parts: string[]; status: ProjectStatus }): JSX.Element {
  const { project, proposal, generation, plugins, safeMode } = status;
  const { running, questions = [] } = useStore(chat) ?? {};
  const isLive = useStore(connection) === "live";
  const [isOpen, setOpen] = useState(false);
  const [screens, more] = usePaged(status.screens, 25, "screens");
  const item = (path: string[], icon: IconName, note?: ComponentChildren): JSX.Element => (
    <a
      key={path.join()}
      class="bar"
      href={linkTo(...path)}
      aria-current={path.every((part, at) => part === parts[at]) ? "page" : undefined}
      onClick={() => setOpen(false)}
    >
      <Icon name={icon} />
      <span class="grow clip">{toTitle(path.at(-1) ?? "")}</span>
      {note}
    </a>
  );
  return (
    <aside class={isOpen ? "side stack open" : "side stack"}>
      <div class="brand bar">
        <img src="/icon.svg" alt="rho" />
        <span class="grow clip" title={project.root}>
          {project.name}
        </span>
        {proposal && parts[0] !== "review" && (
          <a class="badge accent narrow" href={linkTo("review")}>
            A proposal waits
          </a>
        )}
        <Button
          icon={isOpen ? "close" : "menu"}
          class="quiet square narrow"
          aria-label="Menu"
          aria-expanded={isOpen}
          onClick={() => setOpen(!isOpen)}
        />
      </div>
      <nav aria-label="Pages">
        {item(
          ["chat"],
          "chat",
          questions.length > 0 ? (
            <Badge tone="warn">asks</Badge>
          ) : (
            running && <i class="spinner" role="img" aria-label="at work" />
          ),
        )}
        {item(["checkpoints"], "undo")}
        {item(["review"], "review", proposal && <span class="count">{proposal.plugins.length}</span>)}
        {item(["generations"], "generations")}
        {item(["plugins"], "plugins", plugins.length > 0 && <span class="muted small">{plugins.length}</span>)}
        {item(["audit"], "audit")}
        {item(["spending"], "spending")}
        {screens.length > 0 && <p class="side-title">Screens</p>}
        {screens.map(({ name }) => item(["screens", name], "screen"))}
        {more}
      </nav>
      <Toasts />
      <div class="side-foot bar">
        <i class={`light ${isLive && !safeMode ? "good" : "warn"}`} />
        <span class="grow clip">{!isLive ? "Disconnected" : safeMode ? "Safe mode" : `Generation ${generation}`}</span>
        <ThemeSwitch />
      </div>
    </aside>
  );
}
