// A real Chromium on a real `rho console`.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium, type Locator } from "playwright-core";
import { expect } from "vitest";
import { eventually } from "./rho.ts";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

/** Read when this file loads. A setting that names nothing fails the tests, and doesn't skip them. */
export const BROWSER =
  process.env.TEST_BROWSER ||
  (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)))
    .find((file) => existsSync(file));

export const launch = () =>
  chromium.launch({ executablePath: BROWSER, args: ["--disable-gpu", "--disable-quic", "--disable-sync"] });

/** A tab, and all that went wrong in it: thrown errors, policy violations, dialogs, and requests to other origins. */
export async function openTab(browser, origin: string) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  const faults: string[] = [];
  page.setDefaultTimeout(30_000);
  page.on("pageerror", (error) => faults.push(`thrown: ${error.stack}`));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on("request", (request) => request.url().startsWith(`${origin}/`) || faults.push(`request: ${request.url()}`));
  await page.exposeFunction("violated", (what) => faults.push(`policy: ${what}`));
  await page.addInitScript(
    `addEventListener("securitypolicyviolation", (e) => violated(e.violatedDirective + " " + e.sample))`,
  );
  await page.addInitScript(axe.source);

  /** Serious and critical findings, in both themes, and whatever is wider than a phone. */
  async function findings() {
    const found = [];
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width: colorScheme === "dark" ? 360 : 1280, height: 900 });
      const { violations, excess } = await page.evaluate(async () => ({
        violations: (await window.axe.run({ resultTypes: ["violations"], preload: false })).violations,
        excess: document.documentElement.scrollWidth - innerWidth,
      }));
      for (const { id, impact, nodes } of violations)
        if (impact === "serious" || impact === "critical")
          found.push(...nodes.map(({ html, failureSummary }) => `${colorScheme}: ${id}: ${html}: ${failureSummary}`));
      if (excess > 0) found.push(`${colorScheme}: the page is ${excess} pixels too wide`);
    }
    await page.setViewportSize({ width: 1280, height: 900 });
    return found;
  }
  return { page, faults, findings };
}

/** Waits until its text has each of these. */
export const shows = (where: Locator, ...texts: string[]) =>
  eventually(async () => {
    const all = await where.innerText();
    for (const text of texts) expect(all).toContain(text);
  });
