import { expect } from "@playwright/test";
import { cell, expectNothingCut, figure, polls, poolNames, poolRow } from "./parts";
import { test } from "./service";

test("22 pools fit on one screen, worst first, in a steady order", async ({ page, service }) => {
  await service.run("many 16", "working q-busy", "caller_runs r-slowed", "paused s-held");
  await service.run("failing t-failing", "refusing u-full", "stuck v-hung");
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.goto(service.url);

  const idle = Array.from({ length: 16 }, (_, i) => `p${String(i).padStart(3, "0")}`);
  const order = ["v-hung", "u-full", "r-slowed", "t-failing", "s-held", "q-busy", ...idle];
  await expect(poolNames(page)).toHaveText(order);
  await expect(poolNames(page).last()).toBeInViewport({ ratio: 1 });
  await expect(page).toHaveTitle("5 to look at · crewpool");

  const full = poolRow(page, "u-full");
  await expect(cell(full, "Last minute").locator(".red")).toHaveText(/\d lost/);
  await expect(full.locator(".green")).toHaveCount(0);
  await expect(cell(full, "Lost/s")).toHaveText(/^[1-9]/);
  await expect(poolRow(page, "r-slowed")).toContainText(/\d ran on caller/);
  await expect(cell(poolRow(page, "r-slowed"), "Lost/s")).toHaveText("0");
  await expect(poolRow(page, "t-failing")).toContainText(/\d failed/);
  await expect(poolRow(page, "t-failing").locator(".green")).toHaveCount(0);
  await expect(poolRow(page, "q-busy").locator(".green")).toHaveText("healthy");
  await expect(poolRow(page, "s-held")).toContainText("paused");
  await expect(poolRow(page, "v-hung")).toContainText("1 stuck");

  await service.run("release");
  await expect(poolRow(page, "v-hung")).toContainText(/stuck \d+ s ago/);
  await polls(page, 1);
  expect(await poolNames(page).allTextContents()).toEqual(order);

  await expectNothingCut(page);

  await page.getByRole("link", { name: "s-held" }).click();
  await expect(page.locator("h2")).toHaveText("s-held");
  await expect(figure(page, "Queued")).toHaveText("3 of 10");
  await page.getByRole("link", { name: "All pools" }).click();
  await expect(poolNames(page)).toHaveCount(22);
});

test("the worst of 1,000 pools is on the first page, under a prefix and a guard", async ({ page, service }) => {
  await service.run("many 999", "stuck z-last");
  await page.goto(`${service.url}/admin/pools?key=open`);
  await expect(poolNames(page).first()).toHaveText("z-last");
  await expect(poolNames(page)).toHaveCount(50);
  await expect(page.locator("h2")).toHaveText("1,000 pools");

  await page.getByRole("link", { name: "next" }).click();
  await expect(page.getByRole("navigation")).toContainText("51 to 100");
  await page.getByRole("link", { name: "p049" }).click();
  await expect(page.locator("h2")).toHaveText("p049");
  await page.getByRole("link", { name: "All pools" }).click();
  await page.getByRole("link", { name: "previous" }).click();
  await expect(poolNames(page).first()).toHaveText("z-last");
  await expect(page).toHaveURL(`${service.url}/admin/pools?key=open&offset=0`);
});
