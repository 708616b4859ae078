import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Review } from "../../../../app/service/proposals.ts";
import { count } from "../../../../base/text.ts";
import type { ProjectStatus } from "../../api.ts";
import { api } from "../data/client.ts";
import { useDraftStore } from "../data/drafts.ts";
import { useAction, useApi, useArmed, useSteady } from "../data/hooks.ts";
import type { Store } from "../data/store.ts";
import { announce, dismiss } from "../data/toasts.ts";
import { Button } from "../ui/controls.tsx";
import { Confirm } from "../ui/dialog.tsx";
import { Badge, Callout, Head, Loading, Problem } from "../ui/parts.tsx";
import { Changes } from "./change.tsx";
import { FolderProblems, NothingToReview } from "./folder.tsx";
import { Recap } from "./recap.tsx";

type Proposal = NonNullable<ProjectStatus["proposal"]>;

interface DecisionProps {
  review: Review;
  status: ProjectStatus;
  /** Leaves this review, and shows the proposal that is waiting now, if any. */
  onNext(): void;
}

interface RejectProps {
  digest: string;
  reason: Store<string>;
  disabled: boolean;
  onClose(): void;
  onNext(): void;
}

function Reject({ digest, reason, disabled, onClose, onNext }: RejectProps): JSX.Element {
  const action = useAction();
  const reject = async (): Promise<void> => {
    await api("POST /api/reject", { digest, reason: reason.value.trim() || undefined });
    reason.set("");
    announce({ topic: "generation", tone: "plain", title: "The proposal was rejected" });
    onNext();
  };
  return (
    <Confirm
      title="Reject this proposal"
      label="Reject"
      danger
      action={action}
      disabled={disabled && !action.busy}
      onClose={onClose}
      onConfirm={() => action.run(reject)}
    >
      <label class="field stack">
        <span>
          Reason <span class="muted small">optional</span>
        </span>
        <textarea
          rows={4}
          value={reason.value}
          readOnly={action.busy}
          placeholder="What should be different?"
          onInput={({ currentTarget }) => reason.set(currentTarget.value)}
        />
      </label>
      <p class="muted">The agent reads your reason. This source isn't proposed again until it changes.</p>
      {disabled && !action.busy && <Callout tone="warn">This is no longer the proposal that waits.</Callout>}
    </Confirm>
  );
}

function OutdatedNotice({ wasReplaced, onNext }: { wasReplaced: boolean; onNext(): void }): JSX.Element {
  const [reason, label] = wasReplaced
    ? ["The proposal changed while you were reading.", "Show the new proposal"]
    : ["This proposal was decided elsewhere, or withdrawn.", "Close it"];
  return (
    <Callout tone="warn" role="alert" action={<Button label={label} onClick={onNext} />}>
      <b>{reason}</b> What you see can no longer be approved.
    </Callout>
  );
}

/** Shows a review with Approve and Reject. Both send this review's digest, so neither can decide an unseen proposal. */
function Decision({ review, status: { proposal, problems }, onNext }: DecisionProps): JSX.Element {
  const { generation, digest, changes } = review;
  const [isRejecting, setRejecting] = useState(false);
  // The reason is stored under the plugins' names, so that it survives if their author proposes again.
  const reason = useDraftStore(`reason ${changes.map(({ plugin }) => plugin)}`, "");
  const { busy, error, run } = useAction();
  const isOutdated = proposal?.digest !== digest || proposal.generation !== generation;
  const disabled = !useArmed(review) || isOutdated || busy;
  // The second half of a double click that closes the dialog must not approve what is behind it.
  const cannotApprove = [useArmed(isRejecting), useSteady()].includes(false) || disabled;
  const approve = (only?: string[]): Promise<void> =>
    run(async () => {
      await api("POST /api/approve", { digest, only });
      if (!only) reason.set("");
      onNext();
    });
  const label = changes.length > 1 ? `Approve all ${changes.length}` : "Approve";
  const approveOne = (plugin: string): JSX.Element => (
    <Button label={`Approve only ${plugin}`} disabled={cannotApprove} onClick={() => approve([plugin])} />
  );
  return (
    <>
      <Head
        title={`Proposal for generation ${generation}`}
        beside={
          isOutdated && !busy ? <Badge tone="warn">Out of date</Badge> : <Badge tone="accent">Waits for you</Badge>
        }
        about={
          <>
            It changes {count(changes.length, "plugin")}. None of it is active until you approve.{" "}
            <span class="digest mono" title={digest}>
              {digest.slice(0, 12)}
            </span>
          </>
        }
      />
      <Changes changes={changes} action={changes.length > 1 ? approveOne : undefined} />
      <FolderProblems problems={problems} />
      <section class="decision" aria-label="Decision">
        {isOutdated && !busy && !isRejecting ? (
          <OutdatedNotice wasReplaced={!!proposal} onNext={onNext} />
        ) : (
          <Problem error={error} />
        )}
        <div class="row">
          <Recap changes={changes} />
          <div class="actions push">
            <Button label="Reject…" disabled={disabled} onClick={() => setRejecting(true)} />
            <Button icon="check" label={label} class="primary" disabled={cannotApprove} onClick={() => approve()} />
          </div>
        </div>
      </section>
      {isRejecting && (
        <Reject
          digest={digest}
          reason={reason}
          disabled={isOutdated}
          onClose={() => setRejecting(false)}
          onNext={onNext}
        />
      )}
    </>
  );
}

/** Fetches the review, and calls `onReview` once it matches `proposal`, which can be stale just after a decision. */
function ReviewLoader({ proposal, onReview }: { proposal: Proposal; onReview(review: Review): void }): JSX.Element {
  const { digest, generation } = proposal;
  const { data, error, reload } = useApi("GET /api/review", {}, `${generation} ${digest}`);
  useLayoutEffect(() => {
    if (data?.digest === digest && data.generation === generation) onReview(data);
  });
  return error && error.code !== "no_proposal" ? <Problem error={error} retry={reload} /> : <Loading />;
}

/** Keeps showing one review even if a newer proposal arrives, so that the text never changes while it is being read. */
export function ReviewPage({ status }: { status: ProjectStatus }): JSX.Element {
  const [review, setReview] = useState<Review>();
  useLayoutEffect(() => {
    dismiss("proposal");
    scrollTo(0, 0);
  }, [review]);
  return (
    <div class="page review">
      {review ? (
        <Decision review={review} status={status} onNext={() => setReview(undefined)} />
      ) : (
        <>
          <Head title="Review" about="What a change to your plugins would do, before any of it runs." />
          <FolderProblems problems={status.problems} />
          {status.proposal ? (
            <ReviewLoader proposal={status.proposal} onReview={setReview} />
          ) : (
            <NothingToReview policy={status.policy} />
          )}
        </>
      )}
    </div>
  );
}
