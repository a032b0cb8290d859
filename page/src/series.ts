// What each chart shows.

import { amount, duration, short, whole } from "./format";
import type { Point } from "./report";

export interface Line {
  label: string;
  field: keyof Point;
  /** The name of a colour in style.css. */
  color: string;
  style?: "area" | "limit";
  /** Whether it is left out while it has nothing but zeros. */
  rare?: boolean;
}

export interface Unit {
  readout: (value: number) => string;
  axis: (value: number) => string;
  /** The axis reaches at least this high. */
  leastTop: number;
  /** The finest step between two marks on the axis. */
  leastStep: number;
}

export interface Chart {
  title: string;
  unit: Unit;
  lines: Line[];
}

const COUNT: Unit = { readout: whole, axis: short, leastTop: 2, leastStep: 1 };
const RATE: Unit = { ...COUNT, readout: amount };
const TIME: Unit = { readout: duration, axis: duration, leastTop: 1e-5, leastStep: 1e-6 };

const latency = (title: string, of: "wait" | "run", color: string): Chart => ({
  title,
  unit: TIME,
  lines: [
    { label: "mean", field: `${of}_mean_seconds`, color, style: "area" },
    { label: "p95 ≈", field: `${of}_p95_seconds`, color: "grey" },
  ],
});

export const CHARTS: Chart[] = [
  {
    title: "Threads",
    unit: COUNT,
    lines: [
      { label: "peak active", field: "peak_active", color: "blue", style: "area" },
      { label: "alive", field: "threads", color: "teal" },
      { label: "limit", field: "limit", color: "amber", rare: true },
      { label: "core", field: "core_threads", color: "grey", style: "limit" },
      { label: "max", field: "max_threads", color: "red", style: "limit" },
    ],
  },
  {
    title: "Queue",
    unit: COUNT,
    lines: [
      { label: "peak", field: "peak_queued", color: "violet", style: "area" },
      { label: "capacity", field: "queue_capacity", color: "red", style: "limit" },
    ],
  },
  {
    title: "Tasks per second",
    unit: RATE,
    lines: [
      { label: "completed", field: "completed_per_second", color: "teal", style: "area" },
      { label: "failed", field: "failed_per_second", color: "red" },
      { label: "cancelled", field: "cancelled_per_second", color: "grey", rare: true },
    ],
  },
  {
    title: "Overload per second",
    unit: RATE,
    lines: [
      { label: "lost", field: "lost_per_second", color: "red", style: "area" },
      { label: "ran on caller", field: "ran_on_caller_per_second", color: "amber" },
      { label: "waited", field: "waited_per_second", color: "blue", rare: true },
      { label: "to handler", field: "handled_per_second", color: "violet", rare: true },
    ],
  },
  latency("Queue wait", "wait", "violet"),
  latency("Run time", "run", "blue"),
];
