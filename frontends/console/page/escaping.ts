import { options } from "preact";
import { escapedLines } from "../../shared/hidden.ts";

const TEXT_ATTRIBUTES = ["title", "aria-label", "placeholder"];

// Boundary: plugin or model -> page. Preact already stops HTML injection. This hook also escapes invisible characters,
// such as bidi overrides, in every text node, so that none can hide or reorder what a reviewer reads.
export function escapeAllText(): void {
  options.vnode = (vnode: { type: unknown; props: unknown }) => {
    if (typeof vnode.props === "string") vnode.props = escapedLines(vnode.props);
    if (typeof vnode.type !== "string") return;
    const props = vnode.props as Record<string, unknown>;
    for (const name of TEXT_ATTRIBUTES) if (typeof props[name] === "string") props[name] = escapedLines(props[name]);
  };
}
