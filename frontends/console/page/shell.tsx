// The frame around every page, and the choice of page from the address.
import type { JSX } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import type { ProjectStatus } from "../api.ts";
import { AuditPage } from "./audit.tsx";
import { ChatPage } from "./chat/page.tsx";
import { CheckpointsPage } from "./checkpoints/page.tsx";
import { isTokenRefused, toPageFailure } from "./data/client.ts";
import { connection, status as liveStatus } from "./data/live.ts";
import { linkTo, route } from "./data/route.ts";
import { useStore } from "./data/store.ts";
import { GenerationPage } from "./generations/generation.tsx";
import { GenerationsPage } from "./generations/timeline.tsx";
import { Navigation } from "./navigation.tsx";
import { Banners, Questions } from "./notices.tsx";
import { PluginsPage } from "./plugins/list.tsx";
import { PluginPage } from "./plugins/plugin.tsx";
import { ReviewPage } from "./review/page.tsx";
import { ScreenPage } from "./screen.tsx";
import { SpendingPage } from "./spending.tsx";
import { Button, LinkButton } from "./ui/controls.tsx";
import { Empty, Head, Loading, Problem } from "./ui/parts.tsx";
import { ClickCover } from "./ui/repeats.tsx";

function Page({ parts: [section, name], status }: { parts: string[]; status: ProjectStatus }): JSX.Element {
  const [error, retry] = useErrorBoundary();
  if (error)
    return (
      <div class="page">
        <Head title="This page couldn't be drawn" />
        <Problem error={toPageFailure(error)} retry={retry} />
      </div>
    );
  if (section === "review") return <ReviewPage status={status} />;
  if (section === "chat") return <ChatPage status={status} />;
  if (section === "checkpoints") return <CheckpointsPage />;
  if (section === "generations")
    return name ? <GenerationPage number={Number(name)} status={status} /> : <GenerationsPage status={status} />;
  if (section === "plugins") return name ? <PluginPage name={name} status={status} /> : <PluginsPage status={status} />;
  if (section === "audit") return <AuditPage tool={name} />;
  if (section === "spending") return <SpendingPage />;
  if (section === "screens" && name) return <ScreenPage name={name} status={status} />;
  return (
    <div class="page">
      <Head title="Not found" />
      <Empty icon="info" title="There is no such page" action={<LinkButton page="chat" label="Go to the chat" />}>
        Check the address, or pick a page from the navigation.
      </Empty>
    </div>
  );
}

const NotConnected = ({ isLocked }: { isLocked: boolean }): JSX.Element => (
  <main class="outside">
    <h1 class="brand bar">
      <img src="/icon.svg" alt="" />
      rho
    </h1>
    {isLocked ? (
      <Empty icon="lock" title="This tab doesn't have the right token">
        rho makes a new token at each start. Open the whole address that <code>rho console</code> printed, with its{" "}
        <code>#token=</code> part.
      </Empty>
    ) : (
      <Empty icon="warn" title="rho doesn't answer">
        This page keeps trying. If <code>rho console</code> has stopped, start it again and open the address that it
        prints.
      </Empty>
    )}
  </main>
);

export function Shell(): JSX.Element {
  const parts = useStore(route);
  const status = useStore(liveStatus);
  const isLocked = useStore(isTokenRefused);
  const state = useStore(connection);
  const main = useRef<HTMLElement>(null);
  const address = linkTo(...parts);
  const isReady = status !== undefined;
  useLayoutEffect(() => {
    if (isReady && parts.length === 0) location.replace(linkTo(status.proposal ? "review" : "chat"));
    scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [address, isReady]);
  if (isLocked || (!status && state === "lost")) return <NotConnected isLocked={isLocked} />;
  if (!status || parts.length === 0)
    return (
      <main class="outside">
        <Loading />
      </main>
    );
  return (
    <div class="shell">
      <Button label="Skip to the page" class="skip" onClick={() => main.current?.focus()} />
      <Navigation parts={parts} status={status} />
      <main ref={main} tabIndex={-1}>
        <div class="banners">
          <Banners status={status} />
          {parts[0] !== "chat" && <Questions />}
        </div>
        <Page key={address} parts={parts} status={status} />
      </main>
      <ClickCover />
    </div>
  );
}
