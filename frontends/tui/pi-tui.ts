// Imports pi-tui file by file, because its index also loads a Markdown parser and more, which would slow start-up.
import { setCapabilities } from "@earendil-works/pi-tui/dist/terminal-image.js";

export {
  type AutocompleteItem,
  type AutocompleteSuggestions,
  CombinedAutocompleteProvider,
  type SlashCommand,
} from "@earendil-works/pi-tui/dist/autocomplete.js";
export { Editor, type EditorTheme } from "@earendil-works/pi-tui/dist/components/editor.js";
export { Input } from "@earendil-works/pi-tui/dist/components/input.js";
export { fuzzyFilter } from "@earendil-works/pi-tui/dist/fuzzy.js";
export { isKeyRelease, isKeyRepeat, parseKey } from "@earendil-works/pi-tui/dist/keys.js";
export { ProcessTerminal } from "@earendil-works/pi-tui/dist/terminal.js";
export { CURSOR_MARKER, type TUI } from "@earendil-works/pi-tui/dist/tui.js";
export { TuiMainScreen } from "@earendil-works/pi-tui/dist/tui-main-screen.js";

// Boundary: model or plugin -> terminal. Hyperlinks are off, so that a link's target is printed and can't be hidden.
setCapabilities({ images: null, trueColor: false, hyperlinks: false });
