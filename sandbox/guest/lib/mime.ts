import { MIMEType as Standard } from "whatwg-mimetype";
import { codedError } from "./shared/errors.ts";

/** Node's `util.MIMEType`, built on the whatwg-mimetype package. */
export class MIMEType extends Standard {
  constructor(input: unknown) {
    try {
      super(String(input));
    } catch {
      throw codedError(TypeError, "ERR_INVALID_MIME_SYNTAX", `The MIME syntax in "${input}" is invalid`);
    }
    const get = this.parameters.get.bind(this.parameters);
    Object.assign(this.parameters, { get: (name: string) => get(name) ?? null });
  }

  get params(): Standard["parameters"] {
    return this.parameters;
  }

  toJSON(): string {
    return this.toString();
  }
}
