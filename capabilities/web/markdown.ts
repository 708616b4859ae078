import TurndownService from "turndown";

/** A downloaded page, as it is sent to the thread that parses it. */
export interface Page {
  html: string;
  url: string;
}

/** The part of a DOM element that the rules use. */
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

const isUnseen = (node: Element): boolean => UNSEEN.test(node.nodeName) || node.getAttribute("hidden") === "";

const findTable = (node: Element): Element | null =>
  node.nodeName === "TABLE" ? node : node.parentNode && findTable(node.parentNode);

const toOneLine = (text: string): string => text.trim().replace(/\s*\n\s*/g, " ");

const dataTables = new Map<Element | null, boolean>();

/** Whether the node is in a table of data. A table that holds code or another table is only page layout. */
function isInDataTable(node: Element): boolean {
  const table = findTable(node);
  if (!dataTables.has(table)) dataTables.set(table, !table?.querySelector("table, pre"));
  return dataTables.get(table) === true;
}

function toCodeBlock(node: Element): string {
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
  const service = new TurndownService({ headingStyle: "atx", bulletListMarker: "-" });
  // Markdown is not escaped, because a model would copy the backslash in snake\_case.
  service.escape = (text) => text;
  /** Adds a rule for the elements that `match` names or accepts. A later rule takes precedence. */
  function rule(match: RegExp | ((node: Element) => boolean), write: (content: string, node: Element) => string): void {
    const test = match instanceof RegExp ? (node: Element) => match.test(node.nodeName) : match;
    service.addRule("rho", {
      filter: (node) => test(node as unknown as Element),
      replacement: (content, node) => write(content, node as unknown as Element),
    });
  }
  const resolveUrl = (given: string | null): string | undefined => {
    const address = given && !given.startsWith("#") ? URL.parse(given, base) : null;
    return address && /^(https?|mailto):$/.test(address.protocol) ? address.href : undefined;
  };

  rule(/^BASE$/, (_, node) => {
    base = resolveUrl(node.getAttribute("href")) ?? base;
    return "";
  });
  rule(/^A$/, (content, node) => {
    const address = resolveUrl(node.getAttribute("href"));
    return address && content.trim() ? `[${toOneLine(content)}](${address})` : content;
  });
  rule(/^IMG$/, (_, node) => {
    const [words, address] = [node.getAttribute("alt") ?? "", resolveUrl(node.getAttribute("src"))];
    return address ? `![${words}](${address})` : words;
  });
  rule(/^PRE$/, (_, node) => toCodeBlock(node));
  rule(/^T(HEAD|BODY|FOOT)$/, (content) => content);
  rule(
    (node) => /^T[DH]$/.test(node.nodeName) && isInDataTable(node),
    (content) => ` ${toOneLine(content).replaceAll("|", "\\|")} |`,
  );
  rule(
    (node) => node.nodeName === "TR" && isInDataTable(node),
    (content, node) => {
      const isFirst = findTable(node)?.querySelector("tr") === node;
      return `\n|${content}\n${isFirst ? `|${" --- |".repeat(node.children.length)}\n` : ""}`;
    },
  );
  rule(isUnseen, (_, node) => {
    if (node.nodeName === "TITLE") title ??= node.textContent?.trim();
    return "";
  });

  const body = service.turndown(html).trim();
  return title && body && !body.startsWith(`# ${title}`) ? `# ${title}\n\n${body}` : body;
}
