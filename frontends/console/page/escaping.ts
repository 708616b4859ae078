import { options } from "preact";
import { escapedLines } from "../../shared/hidden.ts";

const TEXT_ATTRIBUTES = ["title", "aria-label", "placeholder"];

// Boundary: plugin or model -> page. Preact renders strings as text nodes, so markup stays text. This hook also
// escapes hidden characters in every text node, as the terminal does, so that no component can forget to.
export function escapeAllText(): void {
  options.vnode = (vnode: { type: unknown; props: unknown }) => {
    if (typeof vnode.props === "string") vnode.props = escapedLines(vnode.props);
    if (typeof vnode.type !== "string") return;
    const props = vnode.props as Record<string, unknown>;
    for (const name of TEXT_ATTRIBUTES) if (typeof props[name] === "string") props[name] = escapedLines(props[name]);
  };
}
