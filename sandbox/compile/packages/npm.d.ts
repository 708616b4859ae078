// The parts that rho uses of npm's own libraries, which ship no types.

declare module "@npmcli/config" {
  export default class Config {
    constructor(options: object);
    load(): Promise<void>;
    readonly flat: { before?: Date | null; replaceRegistryHost?: string };
  }
}

declare module "@npmcli/config/lib/definitions/index.js" {
  const settings: {
    definitions: object;
    shorthands: object;
    defaults: { registry: string };
    flatten(settings: object, flat: object): object;
  };
  export default settings;
}

declare module "npm-registry-fetch" {
  const request: {
    (url: string, options: object): Promise<{ body: AsyncIterable<Buffer> & { destroy(): void } }>;
    pickRegistry(name: string, options: object): string;
  };
  export default request;
}

declare module "npm-pick-manifest" {
  export default function pickManifest(packument: unknown, range: string, options: object): unknown;
}
