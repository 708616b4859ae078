/** One package, used as its README shows. The same code runs in plain Node and in a plugin. */
export interface Case {
  imports: string;
  /** The body of an async function. `input` has the ports of the loopback servers. */
  body: string;
  /** Other packages that the README tells its reader to install. */
  also?: string[];
  /** Beyond reading the project and writing `out/`. */
  needs?: "net" | "exec";
}

export type Cases = Record<string, Case>;

/** The project that every case runs in. */
export const FILES: Record<string, string> = {
  "package.json": '{ "name": "sample", "type": "module" }\n',
  ".env.sample": 'HOST=example.com\nGREETING="hello\\nworld"\n',
  "src/a.ts": 'import { b } from "./b";\nexport const a: string = b;\n',
  "src/b.ts": "export const b = 1;\nexport class Counter {\n  count = 0;\n}\n",
  "src/deep/c.js": "var unused = 1\nconsole.log('c')\n",
  "data/people.csv": 'name,age\nAda,36\n"Hopper, Grace",85\n',
  "data/person.proto": 'syntax = "proto3";\npackage demo;\nmessage Person { string name = 1; int32 age = 2; }\n',
  "views/page.ejs": "<h1><%= title %></h1><%- include('part', { n: 2 }) %>",
  "views/part.ejs": "<p><%= n * 2 %></p>",
  "views/base.njk": "<main>{% block body %}{% endblock %}</main>",
  "views/page.njk": '{% extends "base.njk" %}{% block body %}{{ name | upper }}{% endblock %}',
  "styles/main.scss": '@use "colors";\na { color: colors.$brand; &:hover { width: 1px + 2px; } }\n',
  "styles/_colors.scss": "$brand: #036;\n",
  "out/.keep": "",
};
