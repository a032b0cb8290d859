// Draws one chart with uPlot. The legend and the reader's input are in charts.tsx.

import uPlot from "uplot";
import { clock } from "./format";
import type { Chart, Line } from "./series";
import type { Timeline } from "./timeline";

const HEIGHT = 128;
const FONT = "11px system-ui, sans-serif";
/** A limit further above the data than this would flatten it. */
const MAX_LIMIT_RATIO = 50;

type Values = (number | null)[];

const color = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const peak = (values: Values) => Math.max(0, ...values.map((value) => value ?? 0));
const steps = (least: number) =>
  Array.from({ length: 18 }, (_, power) =>
    [1, 2, 5].map((step) => Number((step * least * 10 ** power).toPrecision(1))),
  ).flat();

/** A value with no neighbour makes no line, so it gets a dot. */
function loneValues(plot: uPlot, series: number): number[] {
  const values = Array.from(plot.data[series] ?? []);
  return values.flatMap((value, i) => (value != null && values[i - 1] == null && values[i + 1] == null ? i : []));
}

function seriesOf(line: Line): uPlot.Series {
  const stroke = () => color(line.color);
  return {
    stroke,
    width: line.style === "limit" ? 1 : 1.5,
    dash: line.style === "limit" ? [4 * devicePixelRatio, 4 * devicePixelRatio] : undefined,
    fill: line.style === "area" ? () => `${stroke()}24` : undefined,
    points: { show: false, filter: loneValues, size: 4, fill: stroke },
  };
}

export class Plot {
  readonly #chart: Chart;
  readonly #plot: uPlot;
  readonly #resizes: ResizeObserver;
  #range: uPlot.Range.MinMax = [0, 1];
  #cursor: number | undefined;

  constructor(chart: Chart, parent: HTMLElement) {
    const { unit, lines } = (this.#chart = chart);
    const axis: uPlot.Axis = {
      font: FONT,
      stroke: () => color("grey"),
      ticks: { show: false },
      gap: 4,
      grid: { stroke: () => color("rule"), width: 1 },
    };
    const unbound = () => null;
    const options: uPlot.Options = {
      width: parent.clientWidth,
      height: HEIGHT,
      ms: 1,
      padding: [8, 24, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        bind: {
          mousedown: unbound,
          mousemove: unbound,
          mouseenter: unbound,
          mouseleave: unbound,
          click: unbound,
          dblclick: unbound,
        },
      },
      scales: {
        x: { range: () => this.#range },
        y: { range: (_plot, _min, max) => [0, Math.max(unit.leastTop, (max ?? 0) * 1.05)] },
      },
      axes: [
        {
          ...axis,
          size: 22,
          space: 64,
          incrs: [10_000, 15_000, 30_000, 60_000],
          values: (_, times) => times.map((time) => clock(time)),
        },
        { ...axis, size: 54, space: 22, incrs: steps(unit.leastStep), values: (_, values) => values.map(unit.axis) },
      ],
      series: [{}, ...lines.map(seriesOf)],
      hooks: { draw: [() => this.#placeCursor()] },
    };
    this.#plot = new uPlot(options, [[], ...lines.map(() => [])], parent);
    this.#resizes = new ResizeObserver(() => this.#plot.setSize({ width: parent.clientWidth, height: HEIGHT }));
    this.#resizes.observe(parent);
  }

  draw({ from, to, seconds }: Timeline) {
    const { lines, unit } = this.#chart;
    const columns = lines.map((line) => ({ line, values: seconds.map(({ point }) => point?.[line.field] ?? null) }));
    const highest = Math.max(
      unit.leastTop,
      ...columns.map(({ line, values }) => (line.style === "limit" ? 0 : peak(values))),
    );
    const drawn = columns.map(({ line, values }) => {
      const isHidden =
        line.style === "limit" ? peak(values) > MAX_LIMIT_RATIO * highest : line.rare && peak(values) === 0;
      return isHidden ? values.map(() => null) : values;
    });
    this.#range = [from, to];
    this.#plot.setData([seconds.map((second) => second.unixMs), ...drawn]);
  }

  /** Marks a time, or none. */
  mark(unixMs: number | undefined) {
    this.#cursor = unixMs;
    this.#placeCursor();
  }

  #placeCursor() {
    const left = this.#cursor === undefined ? -10 : this.#plot.valToPos(this.#cursor, "x");
    this.#plot.setCursor({ left, top: 0 });
  }

  timeAt(clientX: number): number {
    return this.#plot.posToVal(clientX - this.#plot.over.getBoundingClientRect().left, "x");
  }

  destroy() {
    this.#resizes.disconnect();
    this.#plot.destroy();
  }
}
