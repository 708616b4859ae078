// Packages for collections, dates, validation and data formats.
import type { Cases } from "./case.ts";

export const DATA: Cases = {
  lodash: {
    imports: 'import _ from "lodash";',
    body: `return [_.chunk([1, 2, 3], 2), _.template("hi <%= a %>")({ a: 1 }), _.cloneDeep({ a: [new Date(0)] }), _.isBuffer(Buffer.alloc(1))];`,
  },
  ramda: { imports: 'import * as R from "ramda";', body: "return R.pipe(R.map(R.inc), R.splitEvery(2))([1, 2, 3]);" },
  immer: {
    imports: 'import { produce } from "immer";',
    body: "const base = [{ done: false }]; return [base, produce(base, (draft) => { draft[0].done = true; })];",
  },
  rxjs: {
    imports: 'import { interval, lastValueFrom, map, take, toArray } from "rxjs";',
    body: "return lastValueFrom(interval(1).pipe(take(3), map((n) => n * 2), toArray()));",
  },
  "date-fns": {
    imports: 'import { addDays, format } from "date-fns"; import { de } from "date-fns/locale";',
    body: 'return format(addDays(new Date(2014, 1, 11), 30), "PPPP", { locale: de });',
  },
  dayjs: {
    imports: 'import dayjs from "dayjs"; import utc from "dayjs/plugin/utc.js"; import "dayjs/locale/es.js";',
    body: 'dayjs.extend(utc); return dayjs.utc("2018-08-08").add(1, "year").locale("es").format("MMMM D YYYY");',
  },
  luxon: {
    imports: 'import { DateTime } from "luxon";',
    body: 'return DateTime.fromISO("2020-03-01T12:00Z").setZone("America/New_York").minus({ weeks: 1 }).endOf("day").toISO();',
  },
  moment: {
    imports: 'import moment from "moment";',
    body: 'return moment.utc("2020-03-01").locale("fr").format("LL");',
  },
  "cron-parser": {
    imports: 'import { CronExpressionParser } from "cron-parser";',
    body: 'return CronExpressionParser.parse("*/20 9 * * 1", { currentDate: "2024-01-01T00:00:00Z", tz: "Europe/London" }).take(3).map((d) => d.toISOString());',
  },
  ms: { imports: 'import ms from "ms";', body: 'return [ms("2 days"), ms(60000, { long: true })];' },
  zod: {
    imports: 'import * as z from "zod";',
    body: 'const User = z.object({ name: z.string(), age: z.number().int() }); return [User.parse({ name: "a", age: 1 }), User.safeParse({ age: 1.5 }).error.issues];',
  },
  ajv: {
    imports: 'import Ajv from "ajv";',
    body: 'const validate = new Ajv({ allErrors: true }).compile({ type: "object", properties: { a: { type: "integer" } }, required: ["b"] }); return [validate({ a: "x" }), validate.errors];',
  },
  yup: {
    imports: 'import { number, object, string } from "yup";',
    body: 'const schema = object({ name: string().required(), age: number().positive() }); return [await schema.validate({ name: "a", age: "24" }), await schema.validate({}).catch((e) => e.errors)];',
  },
  joi: {
    imports: 'import Joi from "joi";',
    body: 'const schema = Joi.object({ email: Joi.string().email(), key: Joi.binary() }); return [schema.validate({ email: "a@example.com", key: "hi" }).value, schema.validate({ email: "a@b.nope" }).error.message];',
  },
  valibot: {
    imports: 'import * as v from "valibot";',
    body: 'return v.safeParse(v.object({ email: v.pipe(v.string(), v.email()) }), { email: "x" }).issues.map((i) => i.message);',
  },
  validator: {
    imports: 'import validator from "validator";',
    body: 'return [validator.isEmail("foo@bar.com"), validator.isURL("nope"), validator.escape("<a>")];',
  },
  semver: {
    imports: 'import semver from "semver";',
    body: 'return [semver.satisfies("1.2.3", "1.x || >=2.5.0"), semver.coerce("v2").version];',
  },
  uuid: {
    imports: 'import { v4, v5, v7, version } from "uuid";',
    body: 'return [version(v4()), version(v7()), v5("https://example.com", v5.URL)];',
  },
  nanoid: {
    imports: 'import { customAlphabet, nanoid } from "nanoid";',
    body: 'return [new Set(Array.from({ length: 1000 }, () => nanoid())).size, /^[ab]{8}$/.test(customAlphabet("ab", 8)())];',
  },
  "decimal.js": {
    imports: 'import Decimal from "decimal.js";',
    body: "return [new Decimal(0.1).plus(0.2), Decimal.sqrt(2)];",
  },
  yaml: {
    imports: 'import { parse, stringify } from "yaml";',
    body: `return [parse("a: &x [1, 2]\\nb: *x\\nc: !!binary aGk="), stringify({ a: { b: "two\\nlines" } })];`,
  },
  "js-yaml": {
    imports: 'import * as yaml from "js-yaml";',
    body: 'return yaml.dump(yaml.load("a: [1, 2]\\nb: { c: yes }"));',
  },
  "smol-toml": {
    imports: 'import { parse, stringify } from "smol-toml";',
    body: `return stringify(parse('a = 1\\n[t]\\nd = 1979-05-27T07:32:00Z'));`,
  },
  json5: {
    imports: 'import JSON5 from "json5";',
    body: `return JSON5.stringify(JSON5.parse("{a: 0x10, /* c */ b: 'x',}"));`,
  },
  ini: {
    imports: 'import { parse, stringify } from "ini";',
    body: 'return stringify(parse("a=1\\n[db]\\nuser = me\\nlist[]=x"));',
  },
  dotenv: {
    imports: 'import dotenv from "dotenv";',
    body: 'return [dotenv.config({ path: ".env.sample", quiet: true }).parsed, process.env.GREETING];',
  },
  "csv-parse": {
    imports: 'import { createReadStream } from "node:fs"; import { parse } from "csv-parse";',
    body: 'const rows = []; for await (const row of createReadStream("data/people.csv").pipe(parse({ columns: true }))) rows.push(row); return rows;',
  },
  papaparse: {
    imports: 'import { createReadStream } from "node:fs"; import Papa from "papaparse";',
    body: 'const { data } = await new Promise((complete) => Papa.parse(createReadStream("data/people.csv"), { header: true, complete })); return Papa.unparse(data);',
  },
  "fast-xml-parser": {
    imports: 'import { XMLParser } from "fast-xml-parser";',
    body: `return new XMLParser({ ignoreAttributes: false }).parse('<a x="1"><b>2</b><b>&lt;</b></a>');`,
  },
  xml2js: {
    imports: 'import xml2js from "xml2js";',
    body: `return new xml2js.Builder().buildObject(await xml2js.parseStringPromise('<a x="1"><b>2</b></a>'));`,
  },
  diff: {
    imports: 'import { createPatch } from "diff";',
    body: 'return createPatch("a", "one\\ntwo\\n", "one\\n2\\n");',
  },
  "fuse.js": {
    imports: 'import Fuse from "fuse.js";',
    body: 'return new Fuse([{ t: "Old Man" }, { t: "The Lock" }], { keys: ["t"], includeScore: true }).search("od mn");',
  },
  minisearch: {
    imports: 'import MiniSearch from "minisearch";',
    body: 'const index = new MiniSearch({ fields: ["t"] }); await index.addAllAsync([{ id: 1, t: "zen art" }, { id: 2, t: "moby" }]); return index.search("zem", { fuzzy: 0.4 });',
  },
  "jsonpath-plus": {
    imports: 'import { JSONPath } from "jsonpath-plus";',
    body: 'return JSONPath({ path: "$.books[?(@.price < 10)].title", json: { books: [{ title: "a", price: 5 }, { title: "b", price: 15 }] } });',
  },
  graphql: {
    imports: 'import { buildSchema, graphql } from "graphql";',
    body: 'return graphql({ schema: buildSchema("type Query { hello: String }"), source: "{ hello }", rootValue: { hello: async () => "world" } });',
  },
  "js-tiktoken": {
    imports: 'import { getEncoding } from "js-tiktoken";',
    body: 'return getEncoding("gpt2").encode("hello world");',
  },
  protobufjs: {
    imports: 'import protobuf from "protobufjs";',
    body: 'const Person = (await protobuf.load("data/person.proto")).lookupType("demo.Person"); const bytes = Person.encode({ name: "Ada", age: 36 }).finish(); return [bytes.toString("hex"), Person.decode(bytes)];',
  },
  "iconv-lite": {
    imports: 'import iconv from "iconv-lite";',
    body: 'const bytes = iconv.encode("日本語", "shift_jis"); return [bytes.toString("hex"), iconv.decode(bytes, "shift_jis")];',
  },
  "sql.js": {
    imports: 'import initSqlJs from "sql.js";',
    body: `const db = new (await initSqlJs()).Database(); db.run("CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 'x')"); return [db.exec("SELECT * FROM t"), db.export().length];`,
  },
};
