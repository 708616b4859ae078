import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";
import { type Node, type SourceFile, SyntaxKind } from "typescript/ast";
import * as is from "typescript/ast/is";
import { builtFile } from "../../base/installation.ts";
import { GLOBALS, MODULES } from "../guest/manifest.ts";
import { pluginModule } from "../guest/plugin.ts";
import { CORE_GLOBALS } from "../guest/realm.ts";
import { isEmpty, PERMISSION_KEYS, PERMISSIONS, type Permissions } from "../permissions.ts";
import type { Place } from "../place.ts";
import { explainUnavailable } from "../unavailable.ts";
import { missingGlobal, missingMember } from "./missing.ts";
import type { Fault } from "./problem.ts";

// Finds the globals, module members and permissions that a plugin's own source uses. This exists to give the author
// early, helpful errors, not for safety, so it reports nothing about a name that it is unsure of.

/** A place in the source that needs a permission. */
export interface Use extends Place {
  what: string;
  needs: keyof Permissions;
}

export interface Findings {
  faults: Fault[];
  uses: Use[];
}

const guestGlobals = new Set([
  ...(runInNewContext("Object.getOwnPropertyNames(globalThis)") as string[]),
  ...Object.values(GLOBALS).flat(),
  ...Object.keys(CORE_GLOBALS),
  ...["arguments", "require", "__dirname", "__filename"],
]);
const moduleExports: Record<string, string[]> = JSON.parse(readFileSync(builtFile("guest/exports.json"), "utf8"));

const CONTRACT = "rho:plugin";
const listMembers = (module: string): string[] =>
  module === CONTRACT ? Object.keys(pluginModule) : (moduleExports[MODULES[module] ?? ""] ?? []);

/** Lists the syntax nodes that are not types, parents first. */
export function listRuntimeNodes(root: Node): Node[] {
  const nodes: Node[] = [];
  const visit = (node: Node): void => {
    const isType = is.isTypeNode(node) || is.isInterfaceDeclaration(node) || is.isTypeAliasDeclaration(node);
    if (isType) return;
    nodes.push(node);
    node.forEachChild(visit);
  };
  visit(root);
  return nodes;
}

type Named = Node & { name?: Node; propertyName?: Node; label?: Node };

/** Whether an identifier refers to a variable, as opposed to declaring one or naming a property. */
function isReference(node: Node): boolean {
  const parent = node.parent as Named;
  if (is.isShorthandPropertyAssignment(parent)) return true;
  if (is.isQualifiedName(parent)) return parent.left === node;
  return parent.name !== node && parent.propertyName !== node && parent.label !== node && !is.isExportSpecifier(parent);
}

const isDeclaration = (node: Node): boolean =>
  (node.parent as Named).name === node &&
  !is.isPropertyAccessExpression(node.parent) &&
  !is.isPropertyAssignment(node.parent) &&
  !is.isShorthandPropertyAssignment(node.parent);

/** A module that the guest provides, or one of its members. */
interface GuestImport {
  module: string;
  member?: string;
}

/**
 * Maps each imported name to the guest module or member that it stands for. Imports of "rho:plugin" count only in
 * JavaScript, since the type check covers them in TypeScript.
 */
function findGuestImports(source: SourceFile, file: string): Map<string, GuestImport> {
  const bound = new Map<string, GuestImport>();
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

/** Lists the names that are imported from packages. */
function findPackageImports(source: SourceFile): Set<string> {
  const clauses = source.statements.filter(is.isImportDeclaration).flatMap(({ moduleSpecifier, importClause }) => {
    const specifier = is.isStringLiteral(moduleSpecifier) ? moduleSpecifier.text : ".";
    return importClause && !/^(\.|node:|rho:)/.test(specifier) && !Object.hasOwn(MODULES, specifier)
      ? importClause
      : [];
  });
  return new Set(
    clauses
      .flatMap(listRuntimeNodes)
      .filter(is.isIdentifier)
      .map(({ text }) => text),
  );
}

/** Whether the function that `node` names is called on `name` or `name.path`, for one of `names`. */
function isCalledOn(node: Node, names: Set<string>): boolean {
  const { parent } = node;
  if (is.isPropertyAccessExpression(parent)) return isCalledOn(parent, names);
  const first = is.isCallExpression(parent) ? parent.arguments[0] : undefined;
  const owner = first && is.isPropertyAccessExpression(first) ? first.expression : first;
  return owner !== undefined && is.isIdentifier(owner) && names.has(owner.text);
}

const COMMON_JS_NAMES = new Set(["module", "exports"]);

/** As in Node, a .js file is CommonJS if it has no import or export. */
const isCommonJs = (source: SourceFile, file: string): boolean =>
  /\.c?js$/.test(file) && !source.statements.some((node) => /^(import[\s{"'*]|export\b)/.test(node.getText(source)));

/** Whether a missing member is harmless here: in `typeof fs.x` or `fs?.x`, or one that functions have, like `call`. */
const isHarmless = ({ parent }: Node, member: string): boolean =>
  parent.kind === SyntaxKind.TypeOfExpression ||
  ("questionDotToken" in parent && parent.questionDotToken !== undefined) ||
  member in Function;

/** Finds which member an imported name is used for: in `fs.promises.readFile`, it is `readFile` of "fs/promises". */
function resolveMember(node: Node, { module, member }: GuestImport): GuestImport {
  const { parent } = node;
  if (member || !is.isPropertyAccessExpression(parent)) return { module, member };
  const { text } = parent.name;
  if (module === "fs" && text === "promises") return resolveMember(parent, { module: "fs/promises" });
  return { module, member: isHarmless(parent, text) && !listMembers(module).includes(text) ? undefined : text };
}

/** Whether an expression is only tested, as in `typeof Worker` or `value instanceof net.Server`. */
const isOnlyTested = ({ parent }: Node): boolean =>
  parent.kind === SyntaxKind.TypeOfExpression ||
  (is.isBinaryExpression(parent) && parent.operatorToken.kind === SyntaxKind.InstanceOfKeyword);

/** Says what is wrong with `use` of a module's member, if anything is. */
function explainMember(module: string, member: string, use: Node): string | undefined {
  const unavailable = explainUnavailable(module, member);
  if (unavailable) return isOnlyTested(use) ? undefined : unavailable;
  return listMembers(module).includes(member) ? undefined : missingMember(module, member, listMembers(module));
}

export function scan(source: SourceFile, file: string): Findings {
  const found: Findings = { faults: [], uses: [] };
  const nodes = listRuntimeNodes(source);
  const identifiers = nodes.filter(is.isIdentifier);
  const locate = (node: Node): Place => ({
    file,
    line: source.getLineAndCharacterOfPosition(node.getStart(source)).line + 1,
  });
  const declarations = Map.groupBy(identifiers.filter(isDeclaration), ({ text }) => text);
  const references = identifiers.filter(isReference);
  const probed = new Set(references.filter((n) => n.parent.kind === SyntaxKind.TypeOfExpression).map((n) => n.text));
  const imports = findGuestImports(source, file);
  const fromPackages = findPackageImports(source);
  const provided = isCommonJs(source, file) ? guestGlobals.union(COMMON_JS_NAMES) : guestGlobals;

  for (const node of references) {
    const { text: name, parent } = node;
    const property = is.isPropertyAccessExpression(parent) ? parent.name.text : undefined;
    const timesDeclared = declarations.get(name)?.length ?? 0;
    const imported = timesDeclared === 1 ? imports.get(name) : undefined;
    const bound = timesDeclared === 0 && name === "process" ? { module: name } : imported;
    const { module, member }: Partial<GuestImport> = bound ? resolveMember(node, bound) : {};
    const noteUse = (what: string, fullName = what): void => {
      const needs = PERMISSION_KEYS.find((key) => PERMISSIONS[key].neededBy.test(fullName));
      // A package may export the path of one of its own files, which is in the build.
      if (needs === "read" && isCalledOn(node, fromPackages)) return;
      if (needs) found.uses.push({ what, needs, ...locate(node) });
    };

    if (module && member) {
      const message = explainMember(module, member, imported?.member ? node : parent);
      if (message) found.faults.push({ code: "missing_member", message, ...locate(node) });
      else noteUse(member, `${module}.${member}`);
    } else if (
      timesDeclared === 0 &&
      provided.has(name) &&
      (is.isCallExpression(parent) || is.isNewExpression(parent))
    ) {
      noteUse(name);
    } else if (timesDeclared === 0 && !provided.has(name) && !probed.has(name)) {
      found.faults.push({ code: "missing_global", message: missingGlobal(name), ...locate(node) });
    } else if (name === "call" && property && is.isCallExpression(parent.parent)) {
      noteUse(`call.${property}`);
    }
  }
  return found;
}

const describeMissing = (key: keyof Permissions): string =>
  PERMISSIONS[key].whenMissing ??
  `the ${key} permission. Declare it beside setup, like permissions: { ${key}: ${PERMISSIONS[key].sample} }.`;

/** Returns one fault for each kind of permission that the source needs and the plugin doesn't declare. */
export function findMissingPermissions(uses: Use[], permissions: Permissions): Fault[] {
  const lacking = uses.filter(({ needs }) => isEmpty(permissions[needs]));
  return [...Map.groupBy(lacking, ({ needs }) => needs)].map(([key, [use]]) => ({
    code: "missing_permission",
    message: `${use?.what} needs ${describeMissing(key)}`,
    file: use?.file,
    line: use?.line,
  }));
}
