import type { JSX } from "preact";
import type { Review } from "../../../../app/service/proposals.ts";
import { listStranded } from "../../../shared/review-words.ts";
import { api } from "../data/client.ts";
import { useDraftStore } from "../data/drafts.ts";
import { useAction } from "../data/hooks.ts";
import { announce } from "../data/toasts.ts";
import { Confirm } from "../ui/dialog.tsx";
import { Callout } from "../ui/parts.tsx";

interface RejectProps {
  review: Review;
  /** The plugins to reject. */
  only: string[];
  disabled: boolean;
  onClose(): void;
  onNext(): void;
}

export function Reject({ review: { digest, changes }, only, disabled, onClose, onNext }: RejectProps): JSX.Element {
  const action = useAction();
  // The reason is stored under the plugins' names, so that it survives if their author proposes again.
  const reason = useDraftStore(`reason ${only}`, "");
  const stranded = listStranded(changes, only);
  const reject = async (): Promise<void> => {
    const { rejected } = await api("POST /api/reject", { digest, only, reason: reason.value.trim() || undefined });
    reason.set("");
    const title = rejected.length > 1 ? `${rejected.length} plugins were rejected` : `${rejected[0]} was rejected`;
    announce({ topic: "generation", tone: "plain", title });
    onNext();
  };
  return (
    <Confirm
      title={only.length > 1 ? `Reject all ${only.length} plugins` : `Reject ${only[0]}`}
      label="Reject"
      danger
      action={action}
      disabled={disabled && !action.busy}
      onClose={onClose}
      onConfirm={() => action.run(reject)}
    >
      {only.length > 1 && <p>This rejects {only.join(", ")}. To reject only one, open its line.</p>}
      {only.length < changes.length && <p>The rest of the proposal still waits.</p>}
      {stranded.length > 0 && <Callout tone="warn">Without it, {stranded.join(", ")} can't be approved.</Callout>}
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
      <p class="muted">The agent reads your reason. A rejected source isn't proposed again until it changes.</p>
      {disabled && !action.busy && <Callout tone="warn">This is no longer the proposal that waits.</Callout>}
    </Confirm>
  );
}
