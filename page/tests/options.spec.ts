// What only pools with some option have.

import { expect } from "@playwright/test";
import { cell, chart, expectNothingCut, figure, poolNames, poolRow, rows } from "./parts";
import { test } from "./service";

test("the heaviest groups are listed, as text", async ({ page, service }) => {
  await service.run("grouped reports");
  await page.goto(`${service.url}/?pool=reports`);
  const groups = rows(page, "Heaviest groups");
  await expect(cell(groups, "Group")).toHaveText(["<i>acme</i>", "initech"]);
  await expect(cell(groups, "Running")).toHaveText(["3", "1"]);
  await expect(cell(groups, "Queued")).toHaveText(["5", "0"]);
  await expect(cell(groups, "Weight")).toHaveText(["1", "2"]);
  await expect(cell(groups, "Thread time")).toHaveText([/^7\d%/, /^2\d%/]);
  await expect(page.getByText("2 with work now")).toBeVisible();
  await expect(figure(page, "Group")).toHaveText("<i>acme</i>");
  await expectNothingCut(page);
});

test("workers that cannot make their state bring their pool to the top", async ({ page, service }) => {
  await service.run("working busy", "stateless db");
  await page.goto(service.url);
  await expect(poolNames(page)).toHaveText(["db", "busy"]);
  await expect(poolRow(page, "db")).toContainText("1 worker without state");
  await poolNames(page).first().click();
  await expect(figure(page, "Worker state failures")).toHaveText(/^([6-9]|\d\d+)/);
  await expect(figure(page, "Lost")).toHaveText("1 1 had no worker state");
});

test("permits show beside the queue", async ({ page, service }) => {
  await service.run("reserved uploads");
  await page.goto(service.url);
  await expect(cell(poolRow(page, "uploads"), "Queued")).toContainText("and 4 permits");
  await poolNames(page).click();
  await expect(figure(page, "Permits")).toHaveText("4 places held");
  await service.run("use_permit");
  await expect(figure(page, "Permits")).toHaveText("3 places held");
});

test("a pool that sizes itself shows its limit, and why that last changed", async ({ page, service }) => {
  const cores = Number(await service.run("idle fixed", "self_sized auto"));
  await page.goto(`${service.url}/?pool=fixed`);
  await expect(chart(page, "Threads")).toContainText("max 2");
  await expect(page.locator("main")).not.toContainText("limit", { useInnerText: true });

  await page.goto(service.url);
  await expect(cell(poolRow(page, "auto"), "Active")).toHaveText(`0 of ${cores}`);
  await page.getByRole("link", { name: "auto" }).click();
  await expect(figure(page, "Self-sized limit")).toHaveText(`${cores} set by the settings`);
  await expect(chart(page, "Threads")).toContainText(`limit ${cores} `);
  await service.run("stall auto");
  await expect(figure(page, "Self-sized limit")).toHaveText(`${cores + 5} nothing was finishing`);
  await expect(chart(page, "Threads")).toContainText(`limit ${cores + 5} `);
});
