import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Button } from "./ui/controls.tsx";

const KEY = "rho-theme";
const THEMES = ["system", "light", "dark"] as const;
type Theme = (typeof THEMES)[number];

const loadTheme = (): Theme => THEMES.find((theme) => theme === localStorage.getItem(KEY)) ?? "system";

export function applyTheme(): void {
  document.documentElement.dataset.theme = loadTheme();
}

export function ThemeSwitch(): JSX.Element {
  const [current, setCurrent] = useState(loadTheme);
  const choose = (theme: Theme): void => {
    localStorage.setItem(KEY, theme);
    applyTheme();
    setCurrent(theme);
  };
  return (
    <div class="segments">
      {THEMES.map((theme) => (
        <Button
          key={theme}
          icon={theme}
          aria-label={`Use the ${theme} theme`}
          title={`Use the ${theme} theme`}
          aria-pressed={theme === current}
          onClick={() => choose(theme)}
        />
      ))}
    </div>
  );
}
