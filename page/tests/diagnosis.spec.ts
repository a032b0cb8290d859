import { expect } from "@playwright/test";
import type { Pool } from "../src/report";
import { cell, expectNothingCut, figure, poolRow, rows } from "./parts";
import { test } from "./service";

test("each pool has its verdict, and threads are suggested only where they would help", async ({ page, service }) => {
  await service.run("idle quiet", "paused held", "refusing short", "contended locked");
  const peer = await service.run("reading hung");
  await page.goto(service.url);
  const verdicts = { quiet: "healthy", held: "paused", short: "too few threads", locked: "contended", hung: "stuck" };
  for (const [pool, verdict] of Object.entries(verdicts)) {
    await expect(cell(poolRow(page, pool), "Verdict")).toHaveText(verdict);
  }
  await expect(rows(page, "Pools").last()).toContainText("quiet");

  const split = (task: string, title: string) =>
    cell(rows(page, "Where the time goes").filter({ hasText: task }), title);
  const MOST = /^([5-9]\d|100)%$/;
  await page.goto(`${service.url}/?pool=short`);
  await expect(figure(page, "Suggested max_threads")).toHaveText(/^\d+$/);
  await expect(figure(page, "Next step")).toContainText("max_threads");
  await expect(split("all tasks", "Sleeping")).toHaveText(MOST);

  await page.goto(`${service.url}/?pool=locked`);
  await expect(figure(page, "Evidence")).toContainText("lock");
  await expect(figure(page, "Most to blame")).toHaveText(/^update_index from .*scenes\.rs:\d+/);
  await expect(split("update_index", "On a lock")).toHaveText(MOST);
  await expect(figure(page, "Cores")).toHaveText(/^\d/);
  await expect(page.getByText("Suggested max_threads")).toHaveCount(0);

  await page.goto(`${service.url}/?pool=hung`);
  await expect(cell(rows(page, "Running tasks"), "Doing")).toHaveText(new RegExp(`^reading from ${peer} for \\d`));
  await expect(figure(page, "Evidence")).toContainText(peer);
  await expectNothingCut(page);
});

// A test cannot give its service a CPU quota, so this one edits the answer on its way.
test("throttling, unknown time and a cause that the page has never heard of are shown as sent", async ({
  page,
  service,
}) => {
  await service.run("idle quiet");
  await page.route(/format=json/, async (route) => {
    const json: { pools: [Pool] } = await (await route.fetch()).json();
    const [pool] = json.pools;
    pool.cause = "new_cause";
    Object.assign(pool.diagnosis, {
      evidence: "<b>odd</b>",
      window_seconds: 4,
      cpu: { cores: 0.5, used: null, throttled: 0.4 },
    });
    Object.assign(pool.diagnosis.time, { computing: 1, unknown: 3 });
    await route.fulfill({ json });
  });
  await page.goto(`${service.url}/?pool=quiet`);
  await expect(page.locator("main .badge")).toHaveText("new cause");
  await expect(figure(page, "Evidence")).toHaveText("<b>odd</b>.");
  await expect(figure(page, "Cores")).toHaveText("0.5");
  await expect(figure(page, "Throttled")).toHaveText("40% of periods");
  await expect(rows(page, "Where the time goes").locator(".number")).toHaveText(["1.00", "25%", "", "", "", "", "75%"]);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
