/** A stored build with packages for browsers hides this. See `toScript` in sandbox/build.ts. */
const { node } = process.versions;

export class Navigator {
  readonly userAgent: string = node ? `Node.js/${Number.parseInt(node, 10)}` : "rho";
  readonly platform = "linux";
  readonly hardwareConcurrency = 1;

  get language(): string {
    return new Intl.Collator().resolvedOptions().locale;
  }

  get languages(): string[] {
    return [this.language];
  }
}

export const navigator: Navigator = new Navigator();
