import { render } from "preact";
import { restoreQueueOnRestart } from "./chat/draft.ts";
import { warnBeforeLosingDrafts } from "./data/drafts.ts";
import { connect } from "./data/live.ts";
import { followAddress } from "./data/route.ts";
import { escapeAllText } from "./escaping.ts";
import { Shell } from "./shell.tsx";
import { applyTheme } from "./theme.tsx";
import { ignoreRepeats } from "./ui/repeats.tsx";

escapeAllText();
applyTheme();
ignoreRepeats();
warnBeforeLosingDrafts();
restoreQueueOnRestart();
followAddress(connect);
render(<Shell />, document.body);
