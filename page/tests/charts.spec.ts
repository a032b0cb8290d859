import { expect, type Locator } from "@playwright/test";
import { chart, CLOCK, polls } from "./parts";
import { test } from "./service";

/** Presses the left arrow through the whole history, and returns what was read out. */
async function readBackwards(figure: Locator): Promise<string[]> {
  const readouts: string[] = [];
  await figure.locator(".plot").press("End");
  for (;;) {
    const readout = (await figure.locator("figcaption").textContent()) ?? "";
    if (readout === readouts.at(-1)) return readouts;
    readouts.push(readout);
    await figure.locator(".plot").press("ArrowLeft");
  }
}

/** A character for each column of pixels: # where the canvas has the colour of the `alive` line. */
const tealColumns = (figure: Locator) =>
  figure.locator("canvas").evaluate((canvas: HTMLCanvasElement) => {
    const { data, width } = canvas.getContext("2d")!.getImageData(0, 0, canvas.width, canvas.height);
    const columns = Array<string>(width).fill(" ");
    for (let i = 0; i < data.length; i += 4) {
      const [red = 0, green = 0, blue = 0] = data.subarray(i, i + 3);
      if (green > red + 60 && green > blue) columns[(i / 4) % width] = "#";
    }
    return columns.join("").trim();
  });

test.describe(() => {
  test.use({ hasTouch: true });

  test("charts have clock times, and read out a second on hover, tap and keys", async ({ page, service }) => {
    await page.addInitScript(() => {
      const { fillText } = CanvasRenderingContext2D.prototype;
      CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
        this.canvas.dataset.labels = `${this.canvas.dataset.labels ?? ""} ${text}`;
        fillText.call(this, text, ...place);
      };
    });
    await service.run("working busy");
    await page.goto(`${service.url}/?pool=busy`);
    await polls(page, 4);
    const [tasks, threads] = [chart(page, "Tasks per second"), chart(page, "Threads")];
    const [plot, time] = [tasks.locator(".plot"), tasks.locator("time")];
    await expect(tasks.locator("canvas")).toHaveAttribute("data-labels", CLOCK);
    await expect(time).toHaveText("latest");

    await plot.hover({ position: { x: 60, y: 50 } });
    await expect(time).toHaveText(CLOCK);
    const first = await time.innerText();
    const { pools } = await (await fetch(`${service.url}/?format=json`)).json();
    expect(new Date(pools[0].history[0].unix_ms).toISOString()).toContain(first);
    await expect(threads.locator("time")).toHaveText(first);
    await expect(tasks).toContainText(/completed \d/);
    await expect(tasks.locator(".u-cursor-x")).toBeVisible();
    await page.mouse.move(0, 0);
    await expect(time).toHaveText("latest");

    await plot.tap({ position: { x: 60, y: 50 } });
    await polls(page, 1);
    await expect(time).toHaveText(first);
    await page.locator("h2").tap();
    await expect(time).toHaveText("latest");

    await plot.press("Home");
    await expect(time).toHaveText(first);
    await plot.press("ArrowRight");
    await expect(time).toHaveText(new Date(pools[0].history[1].unix_ms).toISOString().slice(11, 19));
    await plot.press("Escape");
    await expect(time).toHaveText("latest");
  });
});

test("a queue that overflowed for a moment shows its peak", async ({ page, service }) => {
  await service.run("idle spiky");
  await page.goto(`${service.url}/?pool=spiky`);
  await expect(chart(page, "Queue")).toContainText("peak 0");
  await service.run("burst spiky");
  await expect(page.getByText("1 lost")).toBeVisible();
  await polls(page, 2);
  const [queue, overload] = [
    await readBackwards(chart(page, "Queue")),
    await readBackwards(chart(page, "Overload per second")),
  ];
  const when = overload.find((readout) => !readout.includes("lost 0 "))?.match(CLOCK)?.[0] ?? "never";
  expect(queue.find((readout) => readout.includes(when))).toContain("peak 1,024");
  await chart(page, "Queue").locator(".plot").press("Escape");
  await expect(chart(page, "Queue")).toContainText("peak 0");
});

test("a stopped process leaves a gap", async ({ page, service }) => {
  await service.run("working busy");
  await page.goto(`${service.url}/?pool=busy`);
  const tasks = chart(page, "Tasks per second");
  await expect.poll(() => tealColumns(tasks)).toMatch(/#{15}/);

  service.signal("SIGSTOP");
  await expect(page.getByRole("alert")).toContainText("The service is not answering in time");
  service.signal("SIGCONT");
  await expect(page.getByRole("alert")).toBeHidden();
  await expect.poll(() => tealColumns(tasks)).toMatch(/# {20,}#+$/);
  expect((await readBackwards(tasks)).filter((readout) => readout.includes("no data")).length).toBeGreaterThan(2);
});

test("the page and its charts follow the colour scheme", async ({ page, service }) => {
  await service.run("working busy");
  await page.goto(`${service.url}/?pool=busy`);
  await expect.poll(() => tealColumns(chart(page, "Threads"))).toContain("#");
  await page.getByRole("button", { name: "Freeze" }).click();
  const picture = () =>
    chart(page, "Threads")
      .locator("canvas")
      .evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL());
  const light = await picture();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(243, 244, 247)");
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(15, 18, 24)");
  await expect.poll(picture).not.toBe(light);
});
