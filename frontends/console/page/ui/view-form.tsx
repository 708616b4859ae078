// Renders the forms of a plugin's view, and the unsaved drafts of forms that have left the view.
import type { JSX } from "preact";
import type { Form, View } from "../../../../app/service/screens.ts";
import type { Json } from "../../../../base/json.ts";
import { type FormDraft, findEdits, withEdits, withoutSaved, withSent } from "../../../shared/form-drafts.ts";
import type { Store } from "../data/store.ts";
import { toTitle } from "../format.ts";
import { Button } from "./controls.tsx";
import { SchemaForm } from "./form.tsx";
import { Callout, Card } from "./parts.tsx";

export interface ViewContext {
  view: View;
  drafts: Store<FormDraft[]>;
  busy: boolean;
  /** Whether the view's layout has just changed, so that a click may have been aimed at something else. */
  hasMoved: boolean;
  /** Calls a tool, and resolves to whether it succeeded. A failure is shown under the block that made the call. */
  call(tool: string, input?: Json): Promise<boolean>;
}

export function FormBlock({ form, view, drafts, busy, call }: { form: Form } & ViewContext): JSX.Element {
  const { tool, title, label = toTitle(tool), input, fields } = form;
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

export function OrphanedDrafts({ orphans, drafts }: { orphans: FormDraft[]; drafts: Store<FormDraft[]> }): JSX.Element {
  const discard = (draft: FormDraft): JSX.Element => (
    <Button label="Discard" onClick={() => drafts.set(drafts.value.filter((other) => other !== draft))} />
  );
  return (
    <>
      {orphans.map((draft) => (
        <Callout key={draft.key} tone="warn" role="status" action={discard(draft)}>
          <b>Not saved.</b> You typed this into “{draft.form.title || toTitle(draft.form.tool)}”, which is no longer
          shown.
          {draft.edits.map(([field, text]) => (
            <p key={field} class="lines">
              {toTitle(field)}: {text}
            </p>
          ))}
        </Callout>
      ))}
    </>
  );
}
