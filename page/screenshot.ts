// Takes a picture for the manual from a running service: `npm run screenshot -- ADDRESS FILE`.

import { chromium } from "@playwright/test";
import config from "./playwright.config";

const [address, path] = process.argv.slice(2);
if (!address || !path) throw new Error("give the page's address and the file to write");

const browser = await chromium.launch(config.use?.launchOptions);
const page = await browser.newPage({ viewport: { width: 1280, height: 200 } });
await page.goto(address);
const bottom = await page.locator(".overview, .time").evaluate((card) => card.getBoundingClientRect().bottom);
await page.screenshot({ path, fullPage: true, clip: { x: 0, y: 0, width: 1280, height: bottom + 11 } });
await browser.close();
