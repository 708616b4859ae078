export { validate } from "../../../base/validate.ts";
