import { render } from "preact";
import { takeBackQueueOnRestart } from "./chat/draft.ts";
import { askBeforeLosingWords } from "./data/kept.ts";
import { connect } from "./data/live.ts";
import { followAddress } from "./data/route.ts";
import { escapeAllText } from "./escaping.ts";
import { Shell } from "./shell.tsx";
import { applyTheme } from "./theme.tsx";
import { ignoreRepeats } from "./ui/repeats.tsx";

escapeAllText();
applyTheme();
ignoreRepeats();
askBeforeLosingWords();
takeBackQueueOnRestart();
followAddress(connect);
render(<Shell />, document.body);
