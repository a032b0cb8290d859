// Takes the manual's pictures from a running service: `npm run screenshots -- ADDRESS POOL`.

import { chromium } from "@playwright/test";
import config from "./playwright.config";

const [address, pool] = process.argv.slice(2);
if (!address || !pool) throw new Error("give the page's address and the name of a pool");

const browser = await chromium.launch(config.use?.launchOptions);
const page = await browser.newPage({ viewport: { width: 1280, height: 200 } });
for (const [file, url] of [
  ["status-table", address],
  ["status-page", `${address}?pool=${pool}`],
] as const) {
  await page.goto(url);
  const last = await page.locator(".overview, .time").evaluate((card) => card.getBoundingClientRect().bottom);
  const clip = { x: 0, y: 0, width: 1280, height: last + 11 };
  await page.screenshot({ path: `../docs/images/${file}.png`, fullPage: true, clip });
}
await browser.close();
