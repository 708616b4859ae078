export { toASCII } from "tr46/index.js";
