import { options } from "preact";
import { escapedLines } from "../../shared/hidden.ts";

const READ_OUT = ["title", "aria-label", "placeholder"];

// Boundary: plugin or model -> page. Preact only ever makes text nodes of strings, so markup stays text. This adds
// the terminal's rule for hidden characters to every one of them, so that no component can forget it.
export function escapeAllText(): void {
  options.vnode = (vnode: { type: unknown; props: unknown }) => {
    if (typeof vnode.props === "string") vnode.props = escapedLines(vnode.props);
    if (typeof vnode.type !== "string") return;
    const props = vnode.props as Record<string, unknown>;
    for (const name of READ_OUT) if (typeof props[name] === "string") props[name] = escapedLines(props[name]);
  };
}
