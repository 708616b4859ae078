// The undo dialog. It sends the digest of the plan that it shows, so the server refuses if the plan has since changed.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { UndoPlan } from "../../../../app/service/checkpoints.ts";
import { count } from "../../../../base/text.ts";
import { escaped } from "../../../shared/hidden.ts";
import {
  describeUndone,
  describeUndoScope,
  KEPT,
  OVERWRITES,
  TURN_IS_RUNNING,
  UNCOVERED,
  VERBS,
} from "../../../shared/undo-words.ts";
import { dateTime } from "../../../shared/words.ts";
import type { UndoTarget } from "../../api.ts";
import { api } from "../data/client.ts";
import { useAction, useApi, useArmed } from "../data/hooks.ts";
import { chat } from "../data/live.ts";
import { linkTo } from "../data/route.ts";
import { useStore } from "../data/store.ts";
import { announce } from "../data/toasts.ts";
import { toSentence } from "../format.ts";
import { Button, Checkbox } from "../ui/controls.tsx";
import { Confirm } from "../ui/dialog.tsx";
import { Diff, getExtension } from "../ui/diff.tsx";
import { Await, Badge, Callout, Fold, Scroll, usePaged } from "../ui/parts.tsx";

const TONES = { added: "good", removed: "bad", changed: "warn" } as const;
/** With more files than this, each diff is folded at first, so that the list can be read. */
const OPEN_DIFFS = 10;

interface FileProps {
  file: UndoPlan["files"][number];
  isOpen: boolean;
  onOnly?: (path: string) => void;
}

function File({ file: { path, status, diff, note, overwrites }, isOpen, onOnly }: FileProps): JSX.Element {
  const summary = (
    <>
      <span class="mono grow">{escaped(path)}</span>
      {note && <span class="muted small">{note}</span>}
      <Badge tone={TONES[status]}>{VERBS[status]}</Badge>
      {overwrites && <Badge tone="bad">{OVERWRITES}</Badge>}
    </>
  );
  return (
    <Fold class="file card" open={isOpen && diff !== undefined} summary={summary}>
      {() => (
        <>
          {diff && <Diff diff={diff} language={getExtension(path)} />}
          {onOnly && <Button label="Put back only this…" class="more" onClick={() => onOnly(path)} />}
        </>
      )}
    </Fold>
  );
}

function SkippedPaths({ heading, all }: { heading: string; all: UndoPlan["kept"] }): JSX.Element | null {
  const [shown, more] = usePaged(all, 20, "paths");
  if (all.length === 0) return null;
  return (
    <Callout tone="warn">
      <b>{heading}</b>
      {shown.map(({ path, why }) => (
        <p key={path}>
          <code>{escaped(path)}</code> {escaped(why)}
        </p>
      ))}
      {more}
    </Callout>
  );
}

function Plan({ plan, onOnly }: { plan: UndoPlan; onOnly(path: string): void }): JSX.Element {
  const { checkpoint, time, by, files, git, kept, uncovered } = plan;
  const [shown, more] = usePaged(files, 50, "files");
  const scope = describeUndoScope(plan);
  const isOpen = files.length <= OPEN_DIFFS;
  const hasSeveral = files.length + git.length > 1;
  return (
    <>
      <p>
        <b>Back to before checkpoint {checkpoint}</b>, of {dateTime(time)}: {by}
      </p>
      {scope && <p>{scope}</p>}
      <SkippedPaths heading={KEPT} all={kept} />
      <SkippedPaths heading={UNCOVERED} all={uncovered} />
      {git.length > 0 && (
        <Callout tone="plain">
          <b>In git:</b>
          {git.map((change) => (
            <p key={change}>{toSentence(change)}.</p>
          ))}
        </Callout>
      )}
      {shown.map((file) => (
        <File key={file.path} file={file} isOpen={isOpen} onOnly={hasSeveral ? onOnly : undefined} />
      ))}
      {more}
    </>
  );
}

/** Without a `checkpoint`, the dialog undoes the latest turn or call that is still in effect. */
export function Undo({ checkpoint, onClose }: { checkpoint?: number; onClose(): void }): JSX.Element {
  const [choice, setChoice] = useState<UndoTarget>({ checkpoint });
  const [outdated, setOutdated] = useState<UndoPlan>();
  const action = useAction();
  const isRunning = useStore(chat)?.running ?? false;
  const loaded = useApi("GET /api/undo", choice, isRunning);
  const plan = loaded.data;
  const isOutdated = plan !== undefined && plan === outdated;
  const isArmed = useArmed(plan);
  const change = (part: UndoTarget): void =>
    setChoice({ ...choice, checkpoint: plan?.checkpoint ?? choice.checkpoint, ...part });
  async function undo(shown: UndoPlan): Promise<void> {
    const request = { ...choice, checkpoint: shown.checkpoint, digest: shown.digest };
    const undone = await api("POST /api/undo", request).catch((failure) => {
      setOutdated(shown);
      throw failure;
    });
    const left = undone.kept.length + undone.uncovered.length;
    announce({
      topic: "undo",
      tone: left > 0 ? "warn" : "good",
      title: "Undone",
      text: `${describeUndone(undone)}${left > 0 ? ` Not put back: ${count(left, "path")}.` : ""}`,
      link: { href: linkTo("checkpoints"), label: "See the checkpoints" },
    });
    onClose();
  }
  return (
    <Confirm
      title="Undo"
      label={choice.overwrite ? "Undo and overwrite" : "Undo"}
      isWide
      danger={choice.overwrite}
      action={{ ...action, error: isOutdated ? action.error : undefined }}
      disabled={!plan || plan.isEmpty || !isArmed || isOutdated || isRunning}
      onClose={onClose}
      onConfirm={() => plan && action.run(() => undo(plan))}
    >
      <Scroll label="What would change">
        {choice.only !== undefined && (
          <Button label="Put back all the files…" class="more" onClick={() => change({ only: undefined })} />
        )}
        <Await loaded={loaded}>{(data) => <Plan plan={data} onOnly={(only) => change({ only })} />}</Await>
      </Scroll>
      {isRunning && <Callout tone="warn">{TURN_IS_RUNNING.message}</Callout>}
      {(plan?.canOverwrite || choice.overwrite !== undefined) && (
        <Checkbox
          label="Overwrite my own changes too"
          checked={choice.overwrite ?? false}
          onChange={() => change({ overwrite: !choice.overwrite })}
        />
      )}
      {plan?.isEmpty && plan.earlier !== null && (
        <Button
          label={`Leave it, and go back to before ${plan.earlier}…`}
          onClick={() => setChoice({ checkpoint: plan.earlier ?? undefined })}
        />
      )}
      {isOutdated && <Button label="Show the new diff" onClick={loaded.reload} />}
    </Confirm>
  );
}
