// The forms of a plugin's view, and what was typed into those that it no longer has.
import type { JSX } from "preact";
import type { Form, View } from "../../../../app/service/screens.ts";
import type { Json } from "../../../../base/json.ts";
import { type FormDraft, findEdits, withEdits, withoutSaved, withSent } from "../../../shared/form-drafts.ts";
import type { Store } from "../data/store.ts";
import { titleOf } from "../format.ts";
import { SchemaForm } from "./form.tsx";
import { Callout, Card } from "./parts.tsx";

/** What a view gives each of its forms and buttons. */
export interface Caller {
  view: View;
  drafts: Store<FormDraft[]>;
  busy: boolean;
  /** Whether it has just been drawn otherwise, so that a click may have been aimed at what was there before. */
  hasMoved: boolean;
  /** Resolves to whether it succeeded. A failure is shown by the block that called. */
  call(tool: string, input?: Json): Promise<boolean>;
}

export function FormBlock({ form, view, drafts, busy, call }: { form: Form } & Caller): JSX.Element {
  const { tool, title, label = titleOf(tool), input, fields } = form;
  const edits = findEdits(drafts.value, view, form);
  async function save(typed: Record<string, Json>): Promise<void> {
    drafts.set(withSent(drafts.value, view, form, typed));
    const isSaved = await call(tool, typed);
    drafts.set(isSaved ? withoutSaved(drafts.value, view, form, edits) : withSent(drafts.value, view, form));
  }
  return (
    <Card title={title}>
      <div class="pad">
        <SchemaForm
          parameters={view.schemas[tool] ?? {}}
          values={input}
          only={fields}
          label={label}
          disabled={busy}
          edits={edits}
          onEdit={(changed) => drafts.set(withEdits(drafts.value, view, form, changed))}
          onSubmit={save}
        />
      </div>
    </Card>
  );
}

export function StrayDrafts({ strays, drafts }: { strays: FormDraft[] } & Pick<Caller, "drafts">): JSX.Element {
  const discard = (draft: FormDraft): JSX.Element => (
    <button type="button" onClick={() => drafts.set(drafts.value.filter((other) => other !== draft))}>
      Discard
    </button>
  );
  return (
    <>
      {strays.map((draft) => (
        <Callout key={draft.key} tone="warn" role="status" action={discard(draft)}>
          <b>Not saved.</b> You typed this into “{draft.form.title || titleOf(draft.form.tool)}”, which is no longer
          shown.
          {draft.edits.map(([field, text]) => (
            <p key={field} class="lines">
              {titleOf(field)}: {text}
            </p>
          ))}
        </Callout>
      ))}
    </>
  );
}
