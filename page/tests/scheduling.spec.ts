import { expect } from "@playwright/test";
import { figure, poolRow } from "./parts";
import { test } from "./service";

test("delayed tasks show, and those that are due and find no room are a warning", async ({ page, service }) => {
  await service.run("delayed mail");
  await page.goto(service.url);
  await expect(poolRow(page, "mail")).toContainText("2 overdue");
  await page.goto(`${service.url}/?pool=mail`);
  await expect(figure(page, "Delayed")).toHaveText("5 2 overdue");
});
