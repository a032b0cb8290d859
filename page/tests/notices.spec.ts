import { mkdirSync, writeFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { chart, CLOCK, figure, polls, poolNames, poolRow } from "./parts";
import { test } from "./service";

test("a refused edit and a pool that left the file show until they are put right", async ({ page, service }, {
  outputDir,
}) => {
  mkdirSync(outputDir, { recursive: true });
  const file = `${outputDir}/pools.toml`;
  const edit = (text: string, command = "reload") => (writeFileSync(file, text), service.run(command));
  await edit("[pools.mail]\n[pools.old]", `load ${file}`);
  await page.goto(service.url);
  await expect(poolNames(page)).toHaveText(["mail", "old"]);

  await edit("[pools.mail]\nmax_threads = '<b>many</b>'");
  await expect(page.locator(".notice")).toHaveText(/A settings edit was refused at \d\d:.*max_threads.*<b>many<\/b>/);
  await expect(page.getByText("not in the file")).toHaveCount(0);

  await edit("[pools.mail]\nmax_threads = 77");
  await expect(poolRow(page, "old")).toContainText("not in the file");
  await expect(poolRow(page, "mail")).not.toContainText("not in the file");
  await expect(page.locator(".notice")).toHaveCount(0);
  await page.getByRole("link", { name: "old" }).click();
  await expect(page.locator(".notice")).toContainText("no longer in the settings file");

  await edit("[pools.mail]\n[pools.old]\nmax_threads = 78");
  await expect(page.locator(".notice")).toHaveCount(0);
  await expect(page.locator("summary")).toHaveText(/max 78 .* changed at \d\d:/);
});

test("a restart is announced, and the same link and charts go on", async ({ page, service }) => {
  await service.run("counted mail");
  await page.goto(`${service.url}/?pool=mail`);
  await expect(chart(page, "Queue")).toContainText("peak 7");

  await service.kill();
  await expect(page.getByRole("alert")).toHaveText(/The service cannot be reached.* These numbers are from \d\d:/);
  await expect(page.getByRole("status")).toHaveText("not live");
  await expect(figure(page, "Completed")).toHaveText("1,202");

  await service.start();
  await service.run("idle another", "idle mail");
  await expect(page.locator(".notice")).toHaveText(/The service restarted at \d\d:/);
  await expect(figure(page, "Completed")).toHaveText("0");
  await expect(chart(page, "Queue")).toContainText("capacity 1,024");
  await chart(page, "Queue").locator(".plot").press("Home");
  await expect(chart(page, "Queue")).toContainText("capacity 7");
});

test("an offline browser and an expired sign-in do not blame the service", async ({ page, context, service }) => {
  await page.goto(service.url);
  await expect(page.getByRole("status")).toHaveText("live");
  await context.setOffline(true);
  await expect(page.getByRole("alert")).toContainText("This browser is offline");
  await context.setOffline(false);
  await expect(page.getByRole("status")).toHaveText("live");

  await page.route(/format=json/, (route) => route.fulfill({ status: 401 }));
  await expect(page.getByRole("alert")).toContainText("Access was refused with HTTP 401");
  await page.route(/format=json/, (route) => route.fulfill({ body: "<h1>Sign in</h1>" }));
  await expect(page.getByRole("alert")).toContainText("such as a sign-in page");
});

test("a selection survives refreshes from its first press, and the page says that it is frozen", async ({
  page,
  service,
}) => {
  await service.run("working busy");
  await page.goto(`${service.url}/?pool=busy`);
  const [status, count] = [page.getByRole("status"), figure(page, "Completed").locator("b")];
  const selection = () => page.evaluate(() => String(getSelection()));
  await expect(count).toHaveText(/\d\d/);

  await count.hover({ position: { x: 1, y: 10 } });
  await page.mouse.down();
  await expect(status).toHaveText("frozen for selection");
  const [before, box] = [await count.innerText(), (await count.boundingBox())!];
  await polls(page, 1);
  await page.mouse.move(box.x + box.width - 1, box.y + 10, { steps: 3 });
  await page.mouse.up();
  await polls(page, 2);
  expect([await selection(), await count.innerText()]).toEqual([before, before]);
  await expect(status).toHaveText("frozen for selection");
  await expect(status).toBeInViewport();

  await page.getByRole("button", { name: "Resume" }).click();
  await expect(status).toHaveText("live");
  await expect(count).not.toHaveText(before);

  await page.getByRole("button", { name: "Freeze" }).click();
  await expect(status).toHaveText(CLOCK);
  const frozen = await count.innerText();
  await polls(page, 2);
  expect(await count.innerText()).toBe(frozen);
});
