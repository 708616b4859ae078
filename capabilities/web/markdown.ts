import TurndownService from "turndown";
import type { Page } from "./page.ts";

/** As much of an element as the rules use. */
interface Element {
  nodeName: string;
  textContent: string | null;
  className: string;
  parentNode: Element | null;
  children: ArrayLike<Element>;
  getAttribute(name: string): string | null;
  querySelector(selector: string): Element | null | undefined;
}

const UNSEEN = /^(script|style|noscript|template|svg|iframe|nav|select|button|title|head)$/i;

function isUnseen(node: Element): boolean {
  return UNSEEN.test(node.nodeName) || node.getAttribute("hidden") === "";
}

function tableOf(node: Element): Element | null {
  return node.nodeName === "TABLE" ? node : node.parentNode && tableOf(node.parentNode);
}

const grids = new Map<Element | null, boolean>();

/** A table that holds code or another table only lays out the page. */
function isInGrid(node: Element): boolean {
  const table = tableOf(node);
  if (!grids.has(table)) grids.set(table, !table?.querySelector("table, pre"));
  return grids.get(table) === true;
}

function fenced(node: Element): string {
  const code = (node.textContent ?? "").replace(/\n$/, "");
  const classes = `${node.className} ${node.querySelector("code")?.className}`;
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `\n\n${fence}${/lang(?:uage)?-([\w+#-]+)/.exec(classes)?.[1] ?? ""}\n${code}\n${fence}\n\n`;
}

/** A page's text, with its links made absolute, and without its scripts, styles and menus. */
export function toMarkdown({ html, url }: Page): string {
  let base = url;
  let title: string | undefined;
  const service = new TurndownService({
    headingStyle: "atx",
    bulletListMarker: "-",
  });
  // A model reads this, and would copy each backslash of snake\_case.
  service.escape = (text) => text;
  const rule = (
    name: string,
    test: (node: Element) => boolean,
    write: (content: string, node: Element) => string,
  ): void =>
    void service.addRule(name, {
      filter: (node) => test(node as unknown as Element),
      replacement: (content, node) => write(content, node as unknown as Element),
    });
  const named = (pattern: RegExp) => (node: Element) => pattern.test(node.nodeName);
  const addressOf = (given: string | null): string | undefined => {
    const address = given && !given.startsWith("#") ? URL.parse(given, base) : null;
    return address && /^(https?|mailto):$/.test(address.protocol) ? address.href : undefined;
  };

  rule("base", named(/^BASE$/), (_, node) => {
    base = addressOf(node.getAttribute("href")) ?? base;
    return "";
  });
  rule("link", named(/^A$/), (content, node) => {
    const address = addressOf(node.getAttribute("href"));
    return address && content.trim() ? `[${content.trim().replace(/\s*\n\s*/g, " ")}](${address})` : content;
  });
  rule("picture", named(/^IMG$/), (_, node) => {
    const [words, address] = [node.getAttribute("alt") ?? "", addressOf(node.getAttribute("src"))];
    return address ? `![${words}](${address})` : words;
  });
  rule("code", named(/^PRE$/), (_, node) => fenced(node));
  rule("rows", named(/^T(HEAD|BODY|FOOT)$/), (content) => content);
  rule(
    "cell",
    (node) => /^T[DH]$/.test(node.nodeName) && isInGrid(node),
    (content) =>
      ` ${content
        .trim()
        .replace(/\s*\n\s*/g, " ")
        .replaceAll("|", "\\|")} |`,
  );
  rule(
    "row",
    (node) => node.nodeName === "TR" && isInGrid(node),
    (content, node) => {
      const isFirst = tableOf(node)?.querySelector("tr") === node;
      return `\n|${content}\n${isFirst ? `|${" --- |".repeat(node.children.length)}\n` : ""}`;
    },
  );
  rule("unseen", isUnseen, (_, node) => {
    if (node.nodeName === "TITLE") title ??= node.textContent?.trim();
    return "";
  });

  const body = service.turndown(html).trim();
  return title && body && !body.startsWith(`# ${title}`) ? `# ${title}\n\n${body}` : body;
}
