// Finds the ways in which a request asks a server to treat it as another one. Many frameworks obey these by default.
import { toBuffer } from "../../frames.ts";
import type { HttpRequest } from "./requests.ts";

/** CGI and its heirs read "_" in a header's name as "-". */
const METHOD_HEADER = /^x[-_](http[-_]method([-_]override)?|method[-_]override)$/i;
const PATH_HEADER = /^(x[-_](original|rewrite|forwarded)[-_](ur[il]|path|prefix)|destination)$/i;
/** PHP reads a dot or a space in a field's name as "_". The names with "$" are Google's and OData's. */
const METHOD_FIELD = /^( *[_. ]method|\$(http)?method|x-http-method-override)([[\0].*)?$/is;
const MULTIPART_FIELD =
  /^content-disposition:.*name\*?=(?:"|[\w-]*'')?[_. ]method\b[\s\S]*?(?:\n\r?\n(.*)|(?![\s\S]))/gim;

/** Stands for a method that can't be read, which only an entry for every method allows. */
export const ANY_METHOD = "*";

const listHeaders = ({ headers }: HttpRequest, name: RegExp): string[] =>
  headers.flatMap(([key, value]) => (name.test(key) ? value : []));

/** Some servers also separate fields by semicolons. */
const findInForm = (form: string): string[] =>
  [...new URLSearchParams(form.replaceAll(";", "&"))].flatMap(([name, value]) =>
    METHOD_FIELD.test(name) ? value : [],
  );

function findInJson(text: string): string[] {
  try {
    const method: unknown = JSON.parse(text)?._method;
    return method === undefined ? [] : [String(method)];
  } catch {
    return []; // A server can't read it either.
  }
}

function findInBody(request: HttpRequest): string[] {
  if (!request.body?.length) return [];
  const type = listHeaders(request, /^content-type$/i).join();
  const [isForm, isMultipart, isJson] = [/^\s*$|urlencoded/i, /multipart/i, /json/i].map((kind) => kind.test(type));
  if (!isForm && !isMultipart && !isJson) return [];
  const isPacked = listHeaders(request, /^content-encoding$/i).some((coding) => !/^(identity|)$/i.test(coding));
  if (isPacked && /urlencoded|multipart/i.test(type)) return [ANY_METHOD];
  const text = toBuffer(request.body).toString();
  return [
    ...(isForm ? findInForm(text) : []),
    ...(isMultipart ? [...text.matchAll(MULTIPART_FIELD)].map(([, value = ""]) => value) : []),
    ...(isJson ? findInJson(text) : []),
  ];
}

/** The request's own method, and then each one that a header or a `_method` field asks for instead. */
export function listMethods(request: HttpRequest): string[] {
  const asked = [
    ...listHeaders(request, METHOD_HEADER).flatMap((value) => value.split(",")),
    ...findInForm(new URL(request.url).search),
    ...findInBody(request),
  ];
  return [...new Set([request.method, ...asked].map((method) => method.trim().toUpperCase()).filter(Boolean))];
}

/** Returns the name of a header that points the server at another path than the URL's. */
export const findPathHeader = ({ headers }: HttpRequest): string | undefined =>
  headers.find(([name]) => PATH_HEADER.test(name))?.[0];
