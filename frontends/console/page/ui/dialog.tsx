import type { JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import type { Action } from "../data/hooks.ts";
import { Icon } from "./icon.tsx";
import { type Parent, Problem } from "./parts.tsx";
import { ClickCover } from "./repeats.tsx";

interface DialogProps extends Parent {
  title: string;
  /** For diffs. Its `Scroll` takes the room that is left, so that the buttons stay in sight. */
  isWide?: boolean;
  onClose(): void;
}

/** Open for as long as it is drawn. The browser keeps the focus inside, closes it on Esc and gives the focus back. */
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
        <button type="button" class="quiet square" aria-label="Close" onClick={onClose}>
          <Icon name="close" />
        </button>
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

export function Confirm({
  title,
  isWide,
  label,
  action,
  disabled,
  danger,
  onConfirm,
  onClose,
  children,
}: ConfirmProps): JSX.Element {
  return (
    <Dialog title={title} isWide={isWide} onClose={onClose}>
      {children}
      <Problem error={action?.error} />
      <div class="actions end">
        <button type="button" onClick={onClose}>
          Cancel
        </button>
        <button
          type="button"
          class={danger ? "danger" : "primary"}
          disabled={disabled || action?.busy}
          onClick={onConfirm}
        >
          {label}
        </button>
      </div>
    </Dialog>
  );
}
