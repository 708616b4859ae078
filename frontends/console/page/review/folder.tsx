// Shows the plugins folder's problems, and the review page when no proposal is waiting.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Policy, ProposeResult } from "../../../../app/service/proposals.ts";
import { count } from "../../../../base/text.ts";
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

export function NothingToReview({ policy }: { policy: Policy }): JSX.Element {
  const [found, setFound] = useState<ProposeResult>();
  const { busy, error, run } = useAction();
  const propose = (retry: boolean) => () => run(async () => setFound(await api("POST /api/propose", { retry })));
  const retryButton = <Button label="Propose again" aria-disabled={busy} onClick={propose(true)} />;
  const actions = (
    <>
      <Button label={busy ? "Reading…" : "Read the plugins folder"} aria-disabled={busy} onClick={propose(false)} />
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
        <Callout tone="plain" role="status" action={found.held.length > 0 && retryButton}>
          <p>There is nothing new to propose.</p>
          {found.held.map(({ plugin, why, reason }) => (
            <p key={plugin}>
              <b>{plugin}</b> as it is in the folder was {why}
              {reason && ` (${reason})`}.
            </p>
          ))}
        </Callout>
      )}
    </>
  );
}
