// The small components that every page uses.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Failure } from "../../../../base/errors.ts";
import { escaped } from "../../../shared/hidden.ts";
import { dateTime } from "../../../shared/words.ts";
import type { Loaded } from "../data/hooks.ts";
import { status } from "../data/live.ts";
import { useStore } from "../data/store.ts";
import { formatDay, formatNumber, formatTime, type Tone } from "../format.ts";
import { Button } from "./controls.tsx";
import { Icon, type IconName } from "./icon.tsx";

export type Parent = { children?: ComponentChildren };

type BoxProps = Parent & { action?: ComponentChildren };
type Role = "alert" | "status";

export const ICONS: Record<Tone, IconName> = { plain: "info", accent: "info", good: "good", warn: "warn", bad: "bad" };

export const Badge = ({ tone = "plain", children }: { tone?: Tone } & Parent): JSX.Element => (
  <span class={`badge ${tone}`}>{children}</span>
);

/** Renders one of rho's messages, with the text between backticks as code. */
export const Message = ({ text }: { text: string }): JSX.Element => (
  <span class="lines">
    {text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
  </span>
);

export function Callout({ tone, role, action, children }: { tone: Tone; role?: Role } & BoxProps): JSX.Element {
  return (
    <div class={`callout row ${tone}`} role={role}>
      <Icon name={ICONS[tone]} />
      <div class="grow">{children}</div>
      {action}
    </div>
  );
}

export const Warning = ({ text, ...callout }: { text: string; role?: Role } & BoxProps): JSX.Element => (
  <Callout tone="warn" {...callout}>
    <Message text={text} />
  </Callout>
);

export function Problem({ error, retry }: { error?: Failure; retry?: () => void }): JSX.Element | null {
  if (!error) return null;
  return (
    <Callout tone="bad" role="alert" action={retry && <Button label="Try again" onClick={retry} />}>
      <Message text={error.message} /> <span class="code-name">{error.code}</span>
    </Callout>
  );
}

export function Empty({ icon, title, action, children }: { icon: IconName; title: string } & BoxProps): JSX.Element {
  return (
    <div class="empty stack">
      <span class="empty-icon tile">
        <Icon name={icon} />
      </span>
      <h2>{title}</h2>
      <p>{children}</p>
      {action && <div class="actions">{action}</div>}
    </div>
  );
}

export const Loading = (): JSX.Element => (
  <div class="loading" role="status" aria-label="Loading">
    <i />
    <i />
    <i />
  </div>
);

/** Renders a request's data once it has arrived, and until then a placeholder or the request's error. */
export function Await<T>(props: { loaded: Loaded<T>; children(data: T): ComponentChildren }): ComponentChildren {
  const { loaded, children } = props;
  if (loaded.error) return <Problem error={loaded.error} retry={loaded.reload} />;
  return loaded.data === undefined ? <Loading /> : children(loaded.data);
}

interface HeadProps extends Parent {
  title: string;
  about?: ComponentChildren;
  beside?: ComponentChildren;
  up?: { href: string; label: string };
}

/** A page's header, whose children are its actions. It also sets the tab's title, with a dot while a proposal waits. */
export function Head({ title, about, beside, up, children }: HeadProps): JSX.Element {
  const { proposal, project } = useStore(status) ?? {};
  const name = `${proposal ? "● " : ""}${escaped(title)} · ${project?.name} · rho`;
  useEffect(() => {
    document.title = name;
  }, [name]);
  return (
    <header class="head row">
      <div class="grow">
        {up && (
          <a class="up" href={up.href}>
            <Icon name="chevron" />
            {up.label}
          </a>
        )}
        <div class="row">
          <h1>{title}</h1>
          {beside}
        </div>
        {about && <p class="muted">{about}</p>}
      </div>
      {children && <div class="actions">{children}</div>}
    </header>
  );
}

export function Card({ title, action, children }: { title?: string } & BoxProps): JSX.Element {
  return (
    <section class="card">
      {title && (
        <header class="card-head bar">
          <h2 class="grow">{title}</h2>
          {action}
        </header>
      )}
      {children}
    </section>
  );
}

export const Fact = ({ label, children }: { label: string } & Parent): JSX.Element => (
  <div>
    <dt>{label}</dt>
    <dd class="stack">{children}</dd>
  </div>
);

export interface Figure {
  label: string;
  value: string | number;
  note?: ComponentChildren;
  tone?: Tone;
}

export const Figures = ({ items }: { items: Figure[] }): JSX.Element => (
  <dl class="figures">
    {items.map(({ label, value, note, tone }, index) => (
      <div key={index} class="card">
        <dt>{label}</dt>
        <dd class={`figure ${tone ?? ""}`}>{typeof value === "number" ? formatNumber(value) : value}</dd>
        {note && <dd class="muted small">{note}</dd>}
      </div>
    ))}
  </dl>
);

/** A region that scrolls when its content is too large, and that the keyboard can scroll. */
export const Scroll = ({ label, children }: { label: string } & Parent): JSX.Element => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: only what has the focus can be scrolled by keyboard
  <section class="scroll" tabIndex={0} aria-label={label}>
    {children}
  </section>
);

type Column = { name: string; isNumber?: boolean };

export const Table = ({ label, columns, children }: { label: string; columns: Column[] } & Parent): JSX.Element => (
  <Scroll label={label}>
    <table>
      <thead>
        <tr>
          {columns.map(({ name, isNumber }, index) => (
            <th key={index} class={isNumber ? "number" : undefined}>
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  </Scroll>
);

export const Timestamp = ({ time }: { time: number }): JSX.Element => (
  <time class="muted small" title={dateTime(time)}>
    {formatDay(time)}, {formatTime(time).slice(0, 5)}
  </time>
);

interface FoldProps {
  summary: ComponentChildren;
  open?: boolean;
  class?: string;
  children(): ComponentChildren;
}

/** A collapsible section. Its children are rendered only while it is open. */
export function Fold({ summary, open = false, class: name = "", children }: FoldProps): JSX.Element {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <details
      class={`fold ${name}`}
      open={isOpen}
      onToggle={({ currentTarget }) => currentTarget.open !== isOpen && setChosen(currentTarget.open)}
    >
      <summary class="bar">
        <Icon name="chevron" />
        {summary}
      </summary>
      {isOpen && children()}
    </details>
  );
}

/** Returns the first `step` items of a list, and a button that doubles how many are shown. */
export function usePaged<T>(all: T[], step: number, noun: string): [T[], ComponentChildren] {
  const [limit, setLimit] = useState(step);
  const left = all.length - limit;
  return [
    all.slice(0, limit),
    left > 0 && (
      <button type="button" class="more" onClick={() => setLimit(limit * 2)}>
        Show {left > limit ? `${formatNumber(limit)} of ${formatNumber(left)}` : formatNumber(left)} more {noun}
      </button>
    ),
  ];
}
