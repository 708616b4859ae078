import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Review } from "../../../../app/service/proposals.ts";
import { count } from "../../../../base/text.ts";
import type { ProjectStatus } from "../../api.ts";
import { api } from "../data/client.ts";
import { useAction, useApi, useArmed, useSteady } from "../data/hooks.ts";
import { useKept } from "../data/kept.ts";
import { announce, dismiss } from "../data/news.ts";
import type { Store } from "../data/store.ts";
import { Confirm } from "../ui/dialog.tsx";
import { Icon } from "../ui/icon.tsx";
import { Badge, Callout, Head, Loading, Problem } from "../ui/parts.tsx";
import { Changes } from "./change.tsx";
import { FolderProblems, NothingToReview } from "./folder.tsx";
import { Recap } from "./recap.tsx";

interface DecisionProps {
  review: Review;
  status: ProjectStatus;
  /** Shows what waits by now. */
  onward(): void;
}

function Reject({
  digest,
  reason,
  disabled,
  onClose,
  onward,
}: {
  digest: string;
  reason: Store<string>;
  disabled: boolean;
  onClose(): void;
  onward(): void;
}): JSX.Element {
  const action = useAction();
  const reject = async (): Promise<void> => {
    await api("POST /api/reject", { digest, reason: reason.value.trim() || undefined });
    reason.set("");
    announce({ topic: "generation", tone: "plain", title: "The proposal was rejected" });
    onward();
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
      <label class="field">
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

/** Every decision names the digest of the review that is drawn, and never that of the newest status. */
function Decision({ review, status: { proposal, problems }, onward }: DecisionProps): JSX.Element {
  const { generation, digest, changes } = review;
  const [isRejecting, setRejecting] = useState(false);
  // By its plugins, so that the reason is still there when their author proposes again meanwhile.
  const reason = useKept(`reason ${changes.map(({ plugin }) => plugin)}`, "");
  const { busy, error, run } = useAction();
  const isOutdated = proposal?.digest !== digest || proposal.generation !== generation;
  const disabled = !useArmed(review) || isOutdated || busy;
  // The second half of a double click that closes the dialog must not approve what is behind it.
  const cannotApprove = [useArmed(isRejecting), useSteady()].includes(false) || disabled;
  const approve = (only?: string[]): Promise<void> =>
    run(async () => {
      await api("POST /api/approve", { digest, only });
      if (!only) reason.set("");
      onward();
    });
  const approveOne = (plugin: string): JSX.Element => (
    <button type="button" disabled={cannotApprove} onClick={() => approve([plugin])}>
      Approve only {plugin}
    </button>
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
          <Callout
            tone="warn"
            role="alert"
            action={
              <button type="button" onClick={onward}>
                {proposal ? "Show the new proposal" : "Close it"}
              </button>
            }
          >
            <b>
              {proposal
                ? "The proposal changed while you were reading."
                : "This proposal was decided elsewhere, or withdrawn."}
            </b>{" "}
            What you see can no longer be approved.
          </Callout>
        ) : (
          <Problem error={error} />
        )}
        <div class="row">
          <Recap changes={changes} />
          <div class="actions push">
            <button type="button" disabled={disabled} onClick={() => setRejecting(true)}>
              Reject…
            </button>
            <button type="button" class="primary" disabled={cannotApprove} onClick={() => approve()}>
              <Icon name="check" />
              {changes.length > 1 ? `Approve all ${changes.length}` : "Approve"}
            </button>
          </div>
        </div>
      </section>
      {isRejecting && (
        <Reject
          digest={digest}
          reason={reason}
          disabled={isOutdated}
          onClose={() => setRejecting(false)}
          onward={onward}
        />
      )}
    </>
  );
}

/** The status can lag behind a decision, so this waits until it and the review are of the same proposal. */
function Fetching({
  proposal,
  onReview,
}: {
  proposal: NonNullable<ProjectStatus["proposal"]>;
  onReview(review: Review): void;
}): JSX.Element {
  const { digest, generation } = proposal;
  const { data, error, reload } = useApi("GET /api/review", {}, `${generation} ${digest}`);
  useLayoutEffect(() => {
    if (data?.digest === digest && data.generation === generation) onReview(data);
  });
  return error && error.code !== "no_proposal" ? <Problem error={error} retry={reload} /> : <Loading />;
}

/** A review stays as it was drawn until the reader asks for another. */
export function ReviewPage({ status }: { status: ProjectStatus }): JSX.Element {
  const [review, setReview] = useState<Review>();
  useLayoutEffect(() => {
    dismiss("proposal");
    scrollTo(0, 0);
  }, [review]);
  return (
    <div class="page review">
      {review ? (
        <Decision review={review} status={status} onward={() => setReview(undefined)} />
      ) : (
        <>
          <Head title="Review" about="What a change to your plugins would do, before any of it runs." />
          <FolderProblems problems={status.problems} />
          {status.proposal ? (
            <Fetching proposal={status.proposal} onReview={setReview} />
          ) : (
            <NothingToReview policy={status.policy} />
          )}
        </>
      )}
    </div>
  );
}
