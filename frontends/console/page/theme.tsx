import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./ui/icon.tsx";

const KEY = "rho-theme";
const THEMES = ["system", "light", "dark"] as const;
type Theme = (typeof THEMES)[number];

const chosen = (): Theme => THEMES.find((theme) => theme === localStorage.getItem(KEY)) ?? "system";

export function applyTheme(): void {
  document.documentElement.dataset.theme = chosen();
}

export function ThemeSwitch(): JSX.Element {
  const [current, setCurrent] = useState(chosen);
  const choose = (theme: Theme): void => {
    localStorage.setItem(KEY, theme);
    applyTheme();
    setCurrent(theme);
  };
  return (
    <div class="segments">
      {THEMES.map((theme) => (
        <button
          key={theme}
          type="button"
          aria-label={`Use the ${theme} theme`}
          title={`Use the ${theme} theme`}
          aria-pressed={theme === current}
          onClick={() => choose(theme)}
        >
          <Icon name={theme} />
        </button>
      ))}
    </div>
  );
}
