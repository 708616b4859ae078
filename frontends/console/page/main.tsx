import { render } from "preact";
import { connect } from "./data/live.ts";
import { followAddress } from "./data/route.ts";
import { escapeAllText } from "./escaping.ts";
import { Shell } from "./shell.tsx";
import { applyTheme } from "./theme.tsx";

escapeAllText();
applyTheme();
followAddress(connect);
render(<Shell />, document.body);
