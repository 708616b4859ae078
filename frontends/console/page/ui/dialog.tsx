import type { JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import type { Action } from "../data/hooks.ts";
import { Button } from "./controls.tsx";
import { type Parent, Problem } from "./parts.tsx";
import { ClickCover } from "./repeats.tsx";

interface DialogProps extends Parent {
  title: string;
  /** Makes room for diffs. A `Scroll` child then takes the remaining height, so that the buttons stay visible. */
  isWide?: boolean;
  onClose(): void;
}

/** A modal dialog, open while it is mounted. The browser traps the focus in it, and closes it on Esc. */
export function Dialog({ title, isWide, onClose, children }: DialogProps): JSX.Element {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    ref.current?.showModal();
    ref.current?.querySelector<HTMLElement>("textarea, input[type=search]")?.focus();
    return () => void setTimeout(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  return (
    <dialog ref={ref} class={isWide ? "wide" : undefined} aria-labelledby={id} onClose={onClose}>
      <header class="row">
        <h2 id={id} class="grow">
          {title}
        </h2>
        <Button icon="close" class="quiet square" aria-label="Close" onClick={onClose} />
      </header>
      {children}
      <ClickCover />
    </dialog>
  );
}

interface ConfirmProps extends DialogProps {
  label: string;
  action?: Action;
  disabled?: boolean;
  danger?: boolean;
  onConfirm(): void;
}

export function Confirm(props: ConfirmProps): JSX.Element {
  const { label, action, disabled, danger, onConfirm, children, ...dialog } = props;
  return (
    <Dialog {...dialog}>
      {children}
      <Problem error={action?.error} />
      <div class="actions end">
        <Button label="Cancel" onClick={dialog.onClose} />
        <Button
          label={label}
          class={danger ? "danger" : "primary"}
          disabled={disabled || action?.busy}
          onClick={onConfirm}
        />
      </div>
    </Dialog>
  );
}
