// Packages for markup, templates and source code.
import type { Cases } from "./case.ts";

export const CODE: Cases = {
  marked: {
    imports: 'import { marked } from "marked";',
    body: 'return marked.parse("# Hi\\n\\n*a* | b\\n--|--\\n1|2");',
  },
  "markdown-it": {
    imports: 'import markdownit from "markdown-it";',
    body: 'return markdownit({ linkify: true }).render("# Hi &copy; http://bücher.example");',
  },
  "gray-matter": {
    imports: 'import matter from "gray-matter";',
    body: 'const { data, content } = matter("---\\ntitle: Home\\n---\\nText"); return matter.stringify(content, { ...data, n: 1 });',
  },
  remark: {
    imports: 'import { remark } from "remark";',
    body: 'return String(await remark().process("Hi\\n==\\n\\n+ _a_ &amp; __b__"));',
  },
  cheerio: {
    imports: 'import * as cheerio from "cheerio";',
    body: `const $ = cheerio.load('<h2 class="t">Hi</h2>'); $("h2.t").text("Hello").addClass("w"); return $.html();`,
  },
  jsdom: {
    imports: 'import { JSDOM } from "jsdom";',
    body: 'const { window } = new JSDOM("<!DOCTYPE html><p>Hello</p>"); const p = window.document.querySelector("p"); return [p.textContent, window.getComputedStyle(p).display];',
  },
  turndown: {
    imports: 'import TurndownService from "turndown";',
    body: 'return new TurndownService().turndown("<h1>Hi</h1><ul><li><b>a</b></li></ul>");',
  },
  "sanitize-html": {
    imports: 'import sanitizeHtml from "sanitize-html";',
    body: `return sanitizeHtml('<b onclick="x()">a</b><script>y()</script><a href="javascript:z()">l</a>');`,
  },
  "highlight.js": {
    imports: 'import hljs from "highlight.js";',
    body: 'return hljs.highlight("let a = 1;", { language: "js" }).value;',
  },
  shiki: {
    imports: 'import { codeToHtml } from "shiki";',
    body: 'return codeToHtml("const a = 1", { lang: "javascript", theme: "vitesse-dark" });',
  },
  handlebars: {
    imports: 'import Handlebars from "handlebars";',
    body: 'return Handlebars.compile("{{#each xs}}<i>{{this}}</i>{{/each}}")({ xs: ["<", 2] });',
  },
  ejs: { imports: 'import ejs from "ejs";', body: 'return ejs.renderFile("views/page.ejs", { title: "<Hi>" });' },
  mustache: {
    imports: 'import Mustache from "mustache";',
    body: 'return Mustache.render("{{a}} {{#b}}{{.}}{{/b}}", { a: "<", b: [1, 2] });',
  },
  nunjucks: {
    imports: 'import nunjucks from "nunjucks";',
    body: 'nunjucks.configure("views", { autoescape: true }); return nunjucks.render("page.njk", { name: "ada" });',
  },
  typescript: {
    imports: 'import ts from "typescript";',
    body: `const program = ts.createProgram(["src/a.ts"], { noEmit: true, strict: true, lib: ["lib.es2020.d.ts"], types: [] });
      return ts.getPreEmitDiagnostics(program).map((d) => ts.flattenDiagnosticMessageText(d.messageText, "\\n"));`,
  },
  "ts-morph": {
    imports: 'import { Project } from "ts-morph";',
    body: 'const project = new Project(); project.addSourceFilesAtPaths("src/**/*.ts"); return project.getSourceFileOrThrow("b.ts").getClassOrThrow("Counter").getProperties().map((p) => [p.getName(), p.getType().getText()]);',
  },
  "@babel/core": {
    imports: 'import { transformAsync } from "@babel/core";',
    body: 'const rename = () => ({ visitor: { Identifier(path) { path.node.name = path.node.name.toUpperCase(); } } }); return (await transformAsync("let a = (b) => b;", { plugins: [rename] })).code;',
  },
  "@babel/parser": {
    imports: 'import { parse } from "@babel/parser";',
    body: 'return parse("export const a: number = <b />;", { sourceType: "module", plugins: ["jsx", "typescript"] }).program.body;',
  },
  acorn: { imports: 'import * as acorn from "acorn";', body: 'return acorn.parse("1 + 1", { ecmaVersion: 2020 });' },
  prettier: {
    imports: 'import * as prettier from "prettier";',
    body: 'const options = await prettier.resolveConfig("src/a.ts"); return [await prettier.format("foo ( a as B );", { ...options, semi: false, filepath: "src/a.ts" }), await prettier.format("a{b:c}", { parser: "css" })];',
  },
  eslint: {
    imports: 'import { ESLint } from "eslint";',
    body: 'const eslint = new ESLint({ overrideConfigFile: true, overrideConfig: { rules: { "no-unused-vars": "error", "no-var": "warn" } } }); return (await eslint.lintFiles(["src/**/*.js"])).map((r) => r.messages);',
  },
  terser: {
    imports: 'import { minify } from "terser";',
    body: 'return minify("function add(first, second) { return first + second; }", { sourceMap: true });',
  },
  postcss: {
    imports: 'import postcss from "postcss";',
    body: 'const plugin = { postcssPlugin: "x", Declaration: { color: (d) => { d.value = "red"; } } }; return (await postcss([plugin]).process("a { color: blue }", { from: "a.css", to: "b.css", map: true })).css;',
  },
  sass: { imports: 'import * as sass from "sass";', body: 'return sass.compile("styles/main.scss").css;' },
  svgo: {
    imports: 'import { optimize } from "svgo";',
    body: `return optimize('<svg xmlns="http://www.w3.org/2000/svg"><style>a{fill:#ff0000}</style><!-- c --><rect x="0.000" width="10" height="5"/></svg>', { multipass: true }).data;`,
  },
};
