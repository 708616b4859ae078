export const navigator = {
  userAgent: "rho",
  platform: "linux",
  language: "en-US",
  languages: ["en-US"],
  hardwareConcurrency: 1,
};
