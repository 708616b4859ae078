import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Review } from "../../../../app/service/proposals.ts";
import { count, listSome } from "../../../../base/text.ts";
import { withNeeded } from "../../../shared/review-words.ts";
import type { ProjectStatus } from "../../api.ts";
import { api } from "../data/client.ts";
import { useDraftStore } from "../data/drafts.ts";
import { useAction, useApi, useArmed, useSteady } from "../data/hooks.ts";
import { dismiss } from "../data/toasts.ts";
import { Button } from "../ui/controls.tsx";
import { Badge, Callout, Head, Loading, Problem } from "../ui/parts.tsx";
import { Changes } from "./change.tsx";
import { FolderNotices, NothingToReview } from "./folder.tsx";
import { Reject } from "./reject.tsx";
import { Tally } from "./summary.tsx";

type Proposal = NonNullable<ProjectStatus["proposal"]>;

interface DecisionProps {
  /** The review as the page first had it. */
  opened: Review;
  status: ProjectStatus;
  /** Leaves this review, and shows the proposal that is waiting now, if any. */
  onNext(): void;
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

/** Returns the newest review of the same proposal. It is fetched again whenever any process records a call. */
function useNewestReplay(opened: Review, { recordedCalls }: ProjectStatus): { review: Review; reload(): void } {
  const [review, setReview] = useState(opened);
  const { data, reload } = useApi("GET /api/review", {}, recordedCalls);
  useLayoutEffect(() => {
    if (data?.digest === opened.digest && data.generation === opened.generation) setReview(data);
  }, [data]);
  return { review, reload };
}

/** Shows a review with Approve and Reject. Both send this review's digest, so neither can decide an unseen proposal. */
function Decision({ opened, status, onNext }: DecisionProps): JSX.Element {
  const { proposal } = status;
  const { review, reload } = useNewestReplay(opened, status);
  const { generation, digest, summary, changes } = review;
  const plugins = changes.map(({ plugin }) => plugin);
  // A newer replay can arrive while the person looks at another part of the page, so they must ask to see a worse one.
  const [troubles, setTroubles] = useState(opened.troubles);
  const isWorse = Object.entries(review.troubles).some(([key, calls]) => calls > (troubles[key] ?? 0));
  const [rejecting, setRejecting] = useState<string[]>();
  const reason = useDraftStore(`reason ${plugins}`, "");
  const { busy, error, run } = useAction();
  const isOutdated = proposal?.digest !== digest || proposal.generation !== generation;
  // A change of order moves the buttons.
  const disabled = !useArmed(`${summary.map(({ plugin }) => plugin)} ${isWorse}`) || isOutdated || busy;
  // The second half of a double click that closes the dialog must not approve what is behind it.
  const cannotApprove = [useArmed(rejecting), useSteady()].includes(false) || disabled || isWorse;
  const approve = (only?: string[]): Promise<void> =>
    run(async () => {
      await api("POST /api/approve", { digest, only, troubles }).catch((failure) => {
        reload();
        throw failure;
      });
      if (!only) reason.set("");
      onNext();
    });
  const showWorse = (): void => {
    void run(async () => setTroubles(review.troubles)); // This also clears the error of a refused approval.
    scrollTo(0, 0);
  };
  const decideOne = (plugin: string): JSX.Element => {
    const together = withNeeded(changes, [plugin]);
    const label =
      together.length > 1 ? `Approve ${plugin} with ${listSome(together.slice(1), 3)}` : `Approve only ${plugin}`;
    return (
      <div class="actions">
        <Button label={`Reject ${plugin}…`} disabled={disabled} onClick={() => setRejecting([plugin])} />
        <Button label={label} disabled={cannotApprove} onClick={() => approve(together)} />
      </div>
    );
  };
  const all = changes.length > 1 ? ` all ${changes.length}` : "";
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
      <FolderNotices status={status} />
      <Changes summary={summary} changes={changes} action={changes.length > 1 ? decideOne : undefined} />
      <section class="decision" aria-label="Decision">
        {isOutdated && !busy && !rejecting ? (
          <OutdatedNotice wasReplaced={!!proposal} onNext={onNext} />
        ) : isWorse ? (
          <Callout tone="warn" role="alert" action={<Button label="Show the new replay" onClick={showWorse} />}>
            <b>Newer calls have made the replay worse.</b> Look at it before you approve.
          </Callout>
        ) : (
          <Problem error={error} />
        )}
        <div class="row">
          <Tally summary={summary} />
          <div class="actions push">
            <Button label={`Reject${all}…`} disabled={disabled} onClick={() => setRejecting(plugins)} />
            <Button
              icon="check"
              label={`Approve${all}`}
              class="primary"
              disabled={cannotApprove}
              onClick={() => approve()}
            />
          </div>
        </div>
      </section>
      {rejecting && (
        <Reject
          review={review}
          only={rejecting}
          disabled={isOutdated}
          onClose={() => setRejecting(undefined)}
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

/** Keeps showing one proposal even if a newer one arrives, so that the code never changes while it is being read. */
export function ReviewPage({ status }: { status: ProjectStatus }): JSX.Element {
  const [review, setReview] = useState<Review>();
  useLayoutEffect(() => {
    dismiss("proposal");
    scrollTo(0, 0);
  }, [review]);
  const onNext = (): void => setReview(undefined);
  return (
    <div class="page review">
      {review ? (
        <Decision opened={review} status={status} onNext={onNext} />
      ) : (
        <>
          <Head title="Review" about="What a change to your plugins would do, before any of it runs." />
          <FolderNotices status={status} />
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
