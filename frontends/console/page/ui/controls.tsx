import type { ComponentProps, JSX } from "preact";
import { linkTo } from "../data/route.ts";
import { Icon, type IconName } from "./icon.tsx";

type ButtonProps = { icon?: IconName; label?: string } & ComponentProps<"button">;

export const Button = ({ icon, label, ...attributes }: ButtonProps): JSX.Element => (
  <button type="button" {...attributes}>
    {icon && <Icon name={icon} />}
    {label}
  </button>
);

export const LinkButton = (props: { page: string; label: string; primary?: boolean }): JSX.Element => (
  <a class={props.primary ? "button primary" : "button"} href={linkTo(props.page)}>
    {props.label}
  </a>
);

export const Checkbox = ({ label, ...input }: { label: string; checked: boolean; onChange(): void }): JSX.Element => (
  <label class="check bar">
    <input type="checkbox" {...input} />
    {label}
  </label>
);

interface InputProps<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

/** A drop-down list. Each option is a value and its text. */
export function Choice<T extends number | string>(props: InputProps<T> & { options: [T, string][] }): JSX.Element {
  const { label, value, options, onChange } = props;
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

export const Search = ({ label, value, onChange }: InputProps<string>): JSX.Element => (
  <input
    type="search"
    aria-label={label}
    placeholder={label}
    value={value}
    onInput={({ currentTarget }) => onChange(currentTarget.value)}
  />
);
