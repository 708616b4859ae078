import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";
import { type Node, type SourceFile, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { builtFile } from "../../base/installation.ts";
import { GLOBALS, MODULES, REMOVED_GLOBALS } from "../guest/manifest.ts";
import { pluginModule } from "../guest/plugin.ts";
import { createCoreGlobals } from "../guest/realm.ts";
import { isEmpty, PERMISSION_KEYS, PERMISSIONS, type Permissions } from "../permissions.ts";
import type { Place } from "../place.ts";
import { missingGlobal, missingMember, missingMeta } from "./missing.ts";
import type { Fault } from "./problem.ts";

// Finds what a plugin's own source reaches for. It is there to teach the author: the sandbox is the boundary, so
// where a name is in doubt it says nothing.

/** A place that needs a permission. */
export interface Use extends Place {
  what: string;
  needs: keyof Permissions;
}

export interface Findings {
  faults: Fault[];
  uses: Use[];
}

const guestGlobals = new Set(
  [
    ...(runInNewContext("Object.getOwnPropertyNames(globalThis)") as string[]),
    ...Object.values(GLOBALS).flat(),
    ...Object.keys(createCoreGlobals(() => {})),
    "arguments",
  ].filter((name) => !REMOVED_GLOBALS.includes(name)),
);
const exportsOf: Record<string, string[]> = JSON.parse(readFileSync(builtFile("guest/exports.json"), "utf8"));

const CONTRACT = "rho:plugin";
const membersOf = (module: string): string[] =>
  module === CONTRACT ? Object.keys(pluginModule) : (exportsOf[MODULES[module] ?? ""] ?? []);

/** Every node that can run, parents first. */
function runtimeNodes(source: SourceFile): Node[] {
  const nodes: Node[] = [];
  const visit = (node: Node): void => {
    const isType = is.isTypeNode(node) || is.isInterfaceDeclaration(node) || is.isTypeAliasDeclaration(node);
    if (isType) return;
    nodes.push(node);
    node.forEachChild(visit);
  };
  visit(source);
  return nodes;
}

type Named = Node & { name?: Node; propertyName?: Node; label?: Node };

/** Whether an identifier is read as a variable, and not as a name that is being given or a property. */
function isReference(node: Node): boolean {
  const parent = node.parent as Named;
  if (is.isShorthandPropertyAssignment(parent)) return true;
  if (is.isQualifiedName(parent)) return parent.left === node;
  return parent.name !== node && parent.propertyName !== node && parent.label !== node && !is.isExportSpecifier(parent);
}

const declares = (node: Node): boolean =>
  (node.parent as Named).name === node &&
  !is.isPropertyAccessExpression(node.parent) &&
  !is.isPropertyAssignment(node.parent) &&
  !is.isShorthandPropertyAssignment(node.parent);

/** A module that the guest provides, or one of its members. */
interface Provided {
  module: string;
  member?: string;
}

/** What each local name stands for. In TypeScript, the type check speaks for the contract. */
function guestImports(source: SourceFile, file: string): Map<string, Provided> {
  const bound = new Map<string, Provided>();
  for (const statement of source.statements) {
    if (!is.isImportDeclaration(statement) || !is.isStringLiteral(statement.moduleSpecifier)) continue;
    const module = statement.moduleSpecifier.text.replace(/^node:/, "");
    if (!Object.hasOwn(MODULES, module) && !(module === CONTRACT && file.endsWith("js"))) continue;
    const { name, namedBindings } = statement.importClause ?? {};
    if (name) bound.set(name.text, { module });
    if (namedBindings && is.isNamespaceImport(namedBindings)) bound.set(namedBindings.name.text, { module });
    for (const element of namedBindings && is.isNamedImports(namedBindings) ? namedBindings.elements : []) {
      const member = (element.propertyName ?? element.name).text;
      if (module === "fs" && member === "promises") bound.set(element.name.text, { module: "fs/promises" });
      else bound.set(element.name.text, { module, member: member === "default" ? undefined : member });
    }
  }
  return bound;
}

const COMMON_JS_NAMES = new Set(["require", "module", "exports"]);

/** As in Node, a .js file is CommonJS if it has no import or export. */
const isCommonJs = (source: SourceFile, file: string): boolean =>
  /\.c?js$/.test(file) && !source.statements.some((node) => /^(import[\s{"'*]|export\b)/.test(node.getText(source)));

/** Whether code asks for a member only to see if it is there, or asks for one that every function has. */
const isHarmless = ({ parent }: Node, member: string): boolean =>
  parent.kind === SyntaxKind.TypeOfExpression ||
  ("questionDotToken" in parent && parent.questionDotToken !== undefined) ||
  member in Function;

/** The member that a name reaches, following `fs.promises`. */
function memberAt(node: Node, { module, member }: Provided): Provided {
  const { parent } = node;
  if (member || !is.isPropertyAccessExpression(parent)) return { module, member };
  const { text } = parent.name;
  if (module === "fs" && text === "promises") return memberAt(parent, { module: "fs/promises" });
  return { module, member: isHarmless(parent, text) && !membersOf(module).includes(text) ? undefined : text };
}

export function scan(source: SourceFile, file: string): Findings {
  const found: Findings = { faults: [], uses: [] };
  const nodes = runtimeNodes(source);
  const identifiers = nodes.filter(is.isIdentifier);
  const placeOf = (node: Node): Place => ({
    file,
    line: source.getLineAndCharacterOfPosition(node.getStart(source)).line + 1,
  });
  const declarations = Map.groupBy(identifiers.filter(declares), ({ text }) => text);
  const references = identifiers.filter(isReference);
  const probed = new Set(references.filter((n) => n.parent.kind === SyntaxKind.TypeOfExpression).map((n) => n.text));
  const imports = guestImports(source, file);
  const provided = isCommonJs(source, file) ? guestGlobals.union(COMMON_JS_NAMES) : guestGlobals;

  for (const node of references) {
    const { text: name, parent } = node;
    const property = is.isPropertyAccessExpression(parent) ? parent.name.text : undefined;
    const timesDeclared = declarations.get(name)?.length ?? 0;
    const imported = timesDeclared === 1 ? imports.get(name) : undefined;
    const bound = timesDeclared === 0 && name === "process" ? { module: name } : imported;
    const { module, member }: Partial<Provided> = bound ? memberAt(node, bound) : {};
    const noteUse = (what: string, fullName = what): void => {
      const needs = PERMISSION_KEYS.find((key) => PERMISSIONS[key].neededBy.test(fullName));
      if (needs) found.uses.push({ what, needs, ...placeOf(node) });
    };

    if (module && member) {
      if (!membersOf(module).includes(member)) {
        const message = missingMember(module, member, membersOf(module));
        found.faults.push({ code: "missing_member", message, ...placeOf(node) });
      } else noteUse(member, `${module}.${member}`);
    } else if (timesDeclared === 0 && provided.has(name) && is.isCallExpression(parent)) {
      noteUse(name);
    } else if (timesDeclared === 0 && !provided.has(name) && !probed.has(name)) {
      found.faults.push({ code: "missing_global", message: missingGlobal(name), ...placeOf(node) });
    } else if (name === "call" && property && is.isCallExpression(parent.parent)) {
      noteUse(`call.${property}`);
    }
  }
  for (const { parent } of nodes.filter(is.isMetaProperty)) {
    if (!is.isPropertyAccessExpression(parent) || !/^(url|dirname|filename|resolve)$/.test(parent.name.text)) continue;
    found.faults.push({ code: "missing_global", message: missingMeta(parent.name.text), ...placeOf(parent) });
  }
  return found;
}

/** Effects that no declared permission could allow. One fault for each missing permission. */
export function unpermitted(uses: Use[], permissions: Permissions): Fault[] {
  const lacking = uses.filter(({ needs }) => isEmpty(permissions[needs]));
  return [...Map.groupBy(lacking, ({ needs }) => needs)].map(([key, [use]]) => ({
    code: "missing_permission",
    message: `${use?.what} needs the ${key} permission. Declare it beside setup, like permissions: { ${key}: ${PERMISSIONS[key].sample} }.`,
    file: use?.file,
    line: use?.line,
  }));
}
