export { Transform } from "node:stream";
