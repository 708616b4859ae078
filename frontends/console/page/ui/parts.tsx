// The small pieces that every page is made of.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Failure } from "../../../../base/errors.ts";
import { escaped } from "../../../shared/hidden.ts";
import { dateTime } from "../../../shared/words.ts";
import type { Loaded } from "../data/hooks.ts";
import { status } from "../data/live.ts";
import { useStore } from "../data/store.ts";
import { clock, day, grouped, type Tone } from "../format.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Parent = { children?: ComponentChildren };

export const ICONS: Record<Tone, IconName> = { plain: "info", accent: "info", good: "good", warn: "warn", bad: "bad" };

export const Badge = ({ tone = "plain", children }: { tone?: Tone } & Parent): JSX.Element => (
  <span class={`badge ${tone}`}>{children}</span>
);

/** rho's messages put commands between backticks. */
export const Message = ({ text }: { text: string }): JSX.Element => (
  <span class="lines">
    {text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
  </span>
);

export function Callout({
  tone,
  role,
  action,
  children,
}: { tone: Tone; role?: "alert" | "status"; action?: ComponentChildren } & Parent): JSX.Element {
  return (
    <div class={`callout ${tone}`} role={role}>
      <Icon name={ICONS[tone]} />
      <div class="grow">{children}</div>
      {action}
    </div>
  );
}

export function Problem({ error, retry }: { error?: Failure; retry?: () => void }): JSX.Element | null {
  if (!error) return null;
  return (
    <Callout
      tone="bad"
      role="alert"
      action={
        retry && (
          <button type="button" onClick={retry}>
            Try again
          </button>
        )
      }
    >
      <Message text={error.message} /> <span class="code-name">{error.code}</span>
    </Callout>
  );
}

export function Empty({
  icon,
  title,
  action,
  children,
}: { icon: IconName; title: string; action?: ComponentChildren } & Parent): JSX.Element {
  return (
    <div class="empty">
      <span class="empty-icon">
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

export function Await<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}): ComponentChildren {
  if (loaded.error) return <Problem error={loaded.error} retry={loaded.reload} />;
  return loaded.data === undefined ? <Loading /> : children(loaded.data);
}

interface HeadProps extends Parent {
  title: string;
  about?: ComponentChildren;
  beside?: ComponentChildren;
  up?: { href: string; label: string };
}

/** Also names the tab, with a mark while a proposal waits. Its children are the page's actions. */
export function Head({ title, about, beside, up, children }: HeadProps): JSX.Element {
  const { proposal, project } = useStore(status) ?? {};
  const name = `${proposal ? "● " : ""}${escaped(title)} · ${project?.name} · rho`;
  useEffect(() => {
    document.title = name;
  }, [name]);
  return (
    <header class="head">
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

export function Card({
  title,
  action,
  children,
}: { title?: string; action?: ComponentChildren } & Parent): JSX.Element {
  return (
    <section class="card">
      {title && (
        <header class="card-head">
          <h2 class="grow">{title}</h2>
          {action}
        </header>
      )}
      {children}
    </section>
  );
}

/** One row of a `<dl class="facts">`. */
export const Fact = ({ label, children }: { label: string } & Parent): JSX.Element => (
  <div>
    <dt>{label}</dt>
    <dd>{children}</dd>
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
      <div key={index}>
        <dt>{label}</dt>
        <dd class={`figure ${tone ?? ""}`}>{typeof value === "number" ? grouped(value) : value}</dd>
        {note && <dd class="muted small">{note}</dd>}
      </div>
    ))}
  </dl>
);

/** What is too wide or too long scrolls by itself, also by keyboard. */
export const Scroll = ({ label, children }: { label: string } & Parent): JSX.Element => (
  // biome-ignore lint/a11y/noNoninteractiveTabindex: only what has the focus can be scrolled by keyboard
  <section class="scroll" tabIndex={0} aria-label={label}>
    {children}
  </section>
);

export function Table({
  label,
  columns,
  children,
}: { label: string; columns: (string | { name: string; isNumber: boolean })[] } & Parent): JSX.Element {
  return (
    <Scroll label={label}>
      <table>
        <thead>
          <tr>
            {columns.map((column, index) =>
              typeof column === "string" ? (
                <th key={index}>{column}</th>
              ) : (
                <th key={index} class={column.isNumber ? "number" : undefined}>
                  {column.name}
                </th>
              ),
            )}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </Scroll>
  );
}

export const When = ({ time }: { time: number }): JSX.Element => (
  <time class="muted small" title={dateTime(time)}>
    {day(time)}, {clock(time).slice(0, 5)}
  </time>
);

/** Its children are made only while it is open. */
export function Fold({
  summary,
  open = false,
  class: name = "",
  children,
}: {
  summary: ComponentChildren;
  open?: boolean;
  class?: string;
  children: () => ComponentChildren;
}): JSX.Element {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <details
      class={`fold ${name}`}
      open={isOpen}
      onToggle={({ currentTarget }) => currentTarget.open !== isOpen && setChosen(currentTarget.open)}
    >
      <summary>
        <Icon name="chevron" />
        {summary}
      </summary>
      {isOpen && children()}
    </details>
  );
}

/** The start of a long list, and a button for more of it. */
export function usePaged<T>(all: T[], step: number, noun: string): [T[], ComponentChildren] {
  const [most, setMost] = useState(step);
  const left = all.length - most;
  return [
    all.slice(0, most),
    left > 0 && (
      <button type="button" class="more" onClick={() => setMost(most * 2)}>
        Show {left > most ? `${grouped(most)} of ${grouped(left)}` : grouped(left)} more {noun}
      </button>
    ),
  ];
}

export function Choice<T extends number | string>({
  label,
  value,
  options,
  onChange,
}: {
  label: string;
  value: T;
  options: [T, string][];
  onChange: (value: T) => void;
}): JSX.Element {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={({ currentTarget }) => onChange(options[currentTarget.selectedIndex]?.[0] ?? value)}
    >
      {options.map(([one, text]) => (
        <option key={one} value={one}>
          {text}
        </option>
      ))}
    </select>
  );
}

export const Search = ({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (value: string) => void;
}): JSX.Element => (
  <input
    type="search"
    aria-label={label}
    placeholder={label}
    value={value}
    onInput={({ currentTarget }) => onChange(currentTarget.value)}
  />
);
