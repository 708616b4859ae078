import { block, cyan, dim, Text, t } from "../shared/text.ts";
import {
  type AutocompleteSuggestions,
  CombinedAutocompleteProvider,
  Editor,
  type EditorTheme,
  type SlashCommand,
  type TUI,
} from "./pi-tui.ts";

// pi-tui passes these functions its own rows, whose text `escapeSuggestions` has escaped.
const faint = (row: string): string => dim(new Text(row)).safe;
const marked = (row: string): string => cyan(new Text(row)).safe;

export const EDITOR_THEME: EditorTheme = {
  borderColor: faint,
  selectList: { selectedPrefix: marked, selectedText: marked, description: faint, scrollInfo: faint, noMatch: faint },
};

// Boundary: file or plugin -> menu. Files and plugins supply the names. One that would need escaping is not offered.
function escapeSuggestions({ items, prefix }: AutocompleteSuggestions): AutocompleteSuggestions | null {
  const shown = items
    .filter(({ value }) => t`${value}`.safe === value)
    .map(({ value, label, description }) => ({
      value,
      label: t`${label}`.safe,
      description: description && t`${description.slice(0, 200)}`.safe,
    }));
  return shown.length > 0 ? { items: shown, prefix } : null;
}

/** The editor, with completion of commands, their arguments and paths. */
export class Prompt extends Editor {
  /** The text that the menu was made for. */
  #offeredFor: string | undefined;

  constructor(tui: TUI, cwd: string, commands: () => SlashCommand[]) {
    super(tui, EDITOR_THEME, { paddingX: 2, autocompleteMaxVisible: 8 });
    const paths = new CombinedAutocompleteProvider([], cwd);
    this.setAutocompleteProvider({
      applyCompletion: (...given) => paths.applyCompletion(...given),
      getSuggestions: async (lines, line, column, options) => {
        const isCommand = line === 0 && /^\/[^\s/]*( \S*)?$/.test(lines[0]?.slice(0, column) ?? "");
        const named = isCommand && new CombinedAutocompleteProvider(commands(), cwd);
        const text = lines.join("\n");
        const found =
          (named && (await named.getSuggestions(lines, line, column, { ...options, force: false }))) ||
          (await paths.getSuggestions(lines, line, column, options));
        this.#offeredFor = text;
        return found && escapeSuggestions(found);
      },
    });
  }

  /** Typing can be faster than the menu. Enter then sends what was typed, not a suggestion for an earlier prefix. */
  protected override confirmAutocomplete(): "none" | "applied" | "submit" {
    const text = this.getText();
    return text === this.#offeredFor && !text.endsWith(" ") ? super.confirmAutocomplete() : "none";
  }

  override addToHistory(text: string): void {
    super.addToHistory(block(text).safe.replaceAll("\t", "    "));
  }

  override render(width: number): string[] {
    const [top = "", first = "", ...rest] = super.render(width);
    return [top, first.replace(/^ {2}/, marked("› ")), ...rest];
  }
}
