// The seconds that the charts cover, including those of which the service has no record.

import { HISTORY_MS } from "./feed";
import type { Point } from "./report";

/** Points are a second apart. Further apart than this, the process was stopped or gone. */
const GAP_MS = 2500;
const SHORTEST_SPAN_MS = 30_000;

export interface Second {
  unixMs: number;
  point?: Point;
}

export interface Timeline {
  from: number;
  to: number;
  seconds: Second[];
}

export function timeline(points: Point[], now: number): Timeline {
  const seconds: Second[] = [];
  for (const point of points) {
    const previous = seconds.at(-1)?.unixMs ?? point.unix_ms;
    if (point.unix_ms - previous > GAP_MS) {
      for (let unixMs = previous + 1000; unixMs < point.unix_ms - 500; unixMs += 1000) seconds.push({ unixMs });
    }
    seconds.push({ unixMs: point.unix_ms, point });
  }
  const to = seconds.at(-1)?.unixMs ?? now;
  const span = Math.min(HISTORY_MS, Math.max(SHORTEST_SPAN_MS, to - (seconds[0]?.unixMs ?? to)));
  return { from: to - span, to, seconds };
}

/** The index of the second closest to a time, or -1 if there are none. */
export function nearest({ seconds }: Timeline, unixMs: number): number {
  const distances = seconds.map((second) => Math.abs(second.unixMs - unixMs));
  return distances.indexOf(Math.min(...distances));
}
