import { expect } from "@playwright/test";
import { cell, expectNothingCut, figure, poolRow, rows } from "./parts";
import { test } from "./service";

test("delayed tasks show, and those that are due and find no room are a warning", async ({ page, service }) => {
  await service.run("delayed mail");
  await page.goto(service.url);
  await expect(poolRow(page, "mail")).toContainText("2 overdue");
  await page.goto(`${service.url}/?pool=mail`);
  await expect(figure(page, "Delayed")).toHaveText("5 2 overdue");
});

test("each schedule shows its last outcome and next run, failing ones first", async ({ page, service }) => {
  await service.run("scheduled chores");
  await page.goto(service.url);
  await expect(poolRow(page, "chores")).toContainText("1 schedule failing");
  await page.goto(`${service.url}/?pool=chores`);
  const column = (title: string) => cell(rows(page, "Schedules"), title);
  await expect(column("Task")).toHaveText(["poll", "sweep", "<b>report</b>"]);
  await expect(column("Last run")).toHaveText([/^failed \d+ s ago$/, /^succeeded \d+ s ago$/, "none yet"]);
  await expect(column("Last success")).toHaveText(["never", /ago$/, "never"]);
  await expect(column("Next run")).toHaveText([/^in [\d.]+ min$/, /^in [\d.]+ min$/, /^in [\d.]+ h$/]);
  for (const width of [1280, 390]) {
    await page.setViewportSize({ width, height: 800 });
    await expect(() => expectNothingCut(page)).toPass();
  }
});

test("retries are counted, and their task fails once", async ({ page, service }) => {
  await service.run("retried mail");
  await page.goto(`${service.url}/?pool=mail`);
  await expect(figure(page, "Retries")).toHaveText("3");
  await expect(figure(page, "Failed")).toHaveText("1 1 returned an error");
});
