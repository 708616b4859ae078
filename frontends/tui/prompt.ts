import { block, cyan, dim, Text, t } from "../shared/text.ts";
import {
  type AutocompleteSuggestions,
  CombinedAutocompleteProvider,
  Editor,
  type EditorTheme,
  type SlashCommand,
  type TUI,
} from "./pi-tui.ts";

// `new Text` skips escaping. That is safe here: pi-tui passes only borders and text from `escapeSuggestions`.
const faint = (row: string): string => dim(new Text(row)).safe;
const marked = (row: string): string => cyan(new Text(row)).safe;

export const EDITOR_THEME: EditorTheme = {
  borderColor: faint,
  selectList: { selectedPrefix: marked, selectedText: marked, description: faint, scrollInfo: faint, noMatch: faint },
};

// Boundary: file or plugin -> terminal. A name could hold control codes, so one that needs escaping is not offered.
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
  /** The editor's text when the current suggestions were computed. */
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

  /** Suggestions arrive asynchronously. If they are for older text, Enter sends what was typed and ignores them. */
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
