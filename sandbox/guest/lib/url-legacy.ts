export { format, parse, resolve } from "url/url.js";
