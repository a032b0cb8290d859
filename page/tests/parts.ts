// Finds the parts of the page.

import { expect, type Locator, type Page } from "@playwright/test";

export const CLOCK = /\d\d:\d\d:\d\d/;

export const rows = (page: Page, table: string) => page.locator(`table[aria-label="${table}"] tbody tr`);
export const poolNames = (page: Page) => rows(page, "Pools").getByRole("link");
export const poolRow = (page: Page, name: string) =>
  rows(page, "Pools").filter({ has: page.getByRole("link", { name, exact: true }) });
export const cell = (row: Locator, title: string) => row.locator(`td[data-title="${title}"]`);
export const chart = (page: Page, title: string) => page.getByRole("figure", { name: title, exact: true });

/** The value under a label, with its remark. */
export const figure = (page: Page, label: string) => page.locator(`dt:text-is("${label}") + dd`);

/** Returns once the page has had this many more answers. */
export async function polls(page: Page, count: number) {
  for (let i = 0; i < count; i++) await page.waitForResponse(/format=json/);
}

function findCut(root: Element): string[] {
  const isCut = (it: Element) =>
    it.getBoundingClientRect().right > innerWidth || (it.clientWidth > 0 && it.scrollWidth > it.clientWidth + 1);
  return [...root.querySelectorAll("*:not(.plot *)")].filter(isCut).map((it) => it.outerHTML.slice(0, 120));
}

/** On a desktop, a small laptop and a phone, nothing reaches past the window or is cut off by a box around it. */
export async function expectNothingCut(page: Page) {
  for (const width of [1280, 1024, 390]) {
    await page.setViewportSize({ width, height: 800 });
    await expect.poll(() => page.locator("#page").evaluate(findCut), `at ${width} px`).toEqual([]);
  }
}
