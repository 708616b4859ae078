export const navigator = {
  userAgent: "rho",
  platform: "linux",
  get language(): string {
    return new Intl.Collator().resolvedOptions().locale;
  },
  get languages(): string[] {
    return [this.language];
  },
  hardwareConcurrency: 1,
};
