// Shows the plugins folder's problems and held sources, and the review page when no proposal is waiting.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Policy, ProposeResult } from "../../../../app/service/proposals.ts";
import { clip, count } from "../../../../base/text.ts";
import type { ProjectStatus } from "../../api.ts";
import { api } from "../data/client.ts";
import { useAction } from "../data/hooks.ts";
import { Code } from "../ui/code.tsx";
import { Button, LinkButton } from "../ui/controls.tsx";
import { Badge, Callout, Empty, Fold, Problem, usePaged } from "../ui/parts.tsx";

export function FolderProblems({ problems }: Pick<ProposeResult, "problems">): JSX.Element | null {
  const [shown, more] = usePaged(problems, 10, "problems");
  if (problems.length === 0) return null;
  return (
    <Fold
      class="card panel"
      open
      summary={
        <>
          <b class="bad">{count(problems.length, "problem")} in the plugins folder</b>
          <span class="muted">The active plugins are unchanged.</span>
        </>
      }
    >
      {() => (
        <div class="pad stack">
          {shown.map(({ plugin, code, message, file, line }, index) => (
            <div key={index} class="stack close">
              <div class="row">
                <b class="mono">{file ? `${file}${line ? `:${line}` : ""}` : plugin}</b>
                <Badge tone="bad">{code}</Badge>
              </div>
              <Code text={message} />
            </div>
          ))}
          {more}
        </div>
      )}
    </Fold>
  );
}

function HeldSources({ held }: Pick<ProjectStatus, "held">): JSX.Element | null {
  const { busy, error, run } = useAction();
  const [shown, more] = usePaged(held, 3, "plugins");
  if (held.length === 0) return null;
  const retry = (): unknown => run(() => api("POST /api/propose", { retry: true }));
  return (
    <>
      <Callout
        tone="plain"
        role="status"
        action={<Button label="Propose again" aria-disabled={busy} onClick={retry} />}
      >
        {shown.map(({ plugin, why, reason }) => (
          <p key={plugin}>
            <b>{plugin}</b> as it is in the folder was {why}
            {reason && ` (${clip(reason, 300)})`}.
          </p>
        ))}
        {more}
      </Callout>
      <Problem error={error} />
    </>
  );
}

/** What is in the plugins folder and not in the proposal. It comes first, whether or not a proposal waits. */
export const FolderNotices = ({ status }: { status: ProjectStatus }): JSX.Element => (
  <>
    <FolderProblems problems={status.problems} />
    <HeldSources held={status.held} />
  </>
);

export function NothingToReview({ policy }: { policy: Policy }): JSX.Element {
  const [found, setFound] = useState<ProposeResult>();
  const { busy, error, run } = useAction();
  const propose = (): unknown => run(async () => setFound(await api("POST /api/propose", {})));
  const actions = (
    <>
      <Button label={busy ? "Reading…" : "Read the plugins folder"} aria-disabled={busy} onClick={propose} />
      <LinkButton page="chat" label="Ask for a tool" primary />
    </>
  );
  return (
    <>
      <Empty icon="review" title="Nothing waits for review" action={actions}>
        When you or the agent save a plugin, rho checks it, runs its examples and replays its past calls. Then it waits
        here.
        {policy !== "ask" && (
          <>
            {" "}
            The policy <code>{policy}</code> approves some changes without you.
          </>
        )}
      </Empty>
      <Problem error={error} />
      {found && !found.proposal && !found.activated && found.problems.length === 0 && (
        <Callout tone="plain" role="status">
          There is nothing new to propose.
        </Callout>
      )}
    </>
  );
}
