import { expect } from "@playwright/test";
import { cell, chart, expectNothingCut, figure, poolNames, rows } from "./parts";
import { test } from "./service";

test("the numbers agree with the metrics, and tell lost work from work that ran on its caller", async ({
  page,
  service,
}) => {
  await service.run("counted mail");
  await page.goto(`${service.url}/?pool=mail`);
  const metrics = (await (await fetch(`${service.url}/metrics`)).text()).split("\n");
  const expected: [label: string, shown: string, series: RegExp][] = [
    ["Threads", "3 of 3", /^executor_pool_size_threads/],
    ["Active", "3", /^executor_active_threads/],
    ["Queued", "7 of 7", /^executor_queued_tasks\{/],
    ["Accepted", "1,216", /^executor_accepted_tasks_total/],
    ["Completed", "1,202", /^executor_completed_tasks_total/],
    ["Failed", "2 2 panicked", /^executor_failed_tasks_total/],
    ["Lost", "5 5 refused", /^executor_rejected_tasks_total.*policy="abort"/],
    ["Ran on caller", "6", /^executor_rejected_tasks_total.*policy="caller_runs"/],
    ["Cancelled", "4", /^executor_dropped_tasks_total.*reason="cancelled"/],
  ];
  for (const [label, shown, series] of expected) {
    await expect(figure(page, label)).toHaveText(shown);
    const total = metrics
      .filter((line) => series.test(line))
      .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
    expect(total, label).toBe(parseInt(shown.replace(",", "")));
  }
  await expect(cell(rows(page, "Last saturation"), "Workers held")).toHaveText("3");
  await expect(cell(rows(page, "Last saturation"), "Submitted at")).toContainText("scenes.rs:");
});

test("names stay text, and long ones fit", async ({ page, service }) => {
  const markup = "</td><img src=x onerror=alert(1)>&pool=#" + "w".repeat(80);
  await service.run(`counted ${markup}`);
  await page.goto(service.url);
  await expect(poolNames(page)).toHaveText([markup]);
  await poolNames(page).click();
  await expect(page.locator("h2")).toHaveText(markup);
  await expect(cell(rows(page, "Running tasks"), "Task")).toHaveText([markup, markup, markup]);
  await expect(page.locator("img")).toHaveCount(0);
  await expectNothingCut(page);
});

test("a stuck task's whole path and a task's trace show, wide and narrow", async ({ page, service }) => {
  const [place, trace] = [await service.run("stuck hung"), await service.run("traced traced")];
  expect(place.length).toBeGreaterThan(160);
  for (const [pool, title, text] of [
    ["hung", "Running for", ", stuck"],
    ["traced", "Trace", trace],
  ] as const) {
    await page.goto(`${service.url}/?pool=${pool}`);
    await expect(cell(rows(page, "Running tasks"), title)).toContainText(text);
    await expect(cell(rows(page, "Running tasks"), "Submitted at")).toContainText(place);
    await expectNothingCut(page);
  }
});

test("a hundred running tasks are all on the page, in no box that scrolls", async ({ page, service }) => {
  await service.run("crowded big");
  await page.goto(`${service.url}/?pool=big`);
  await expect(page.getByText("the oldest 100 of 120")).toBeVisible();
  await expect(rows(page, "Running tasks")).toHaveCount(100);
  // A refresh can add to the cards above, which pushes the table down again.
  await expect(async () => {
    await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    for (const row of [80, 99]) await expect(rows(page, "Running tasks").nth(row)).toBeInViewport({ timeout: 1000 });
  }).toPass();
});

test("forever is a word, 1,024 is exact, and a closed pool says so", async ({ page, service }) => {
  await service.run("idle quiet");
  await page.goto(`${service.url}/?pool=quiet`);
  await page.getByRole("heading", { name: "Settings" }).click();
  await expect(figure(page, "keep_alive")).toHaveText("forever");
  await expect(figure(page, "Queued")).toHaveText("0 of 1,024");
  await expect(chart(page, "Queue")).toContainText("capacity 1,024");
  await expect(figure(page, "keep_alive")).toBeVisible();
  await service.run("close quiet");
  await expect(page.getByText("The service has no pool “quiet” now")).toBeVisible();
});
