// Polls the service, and keeps what the page needs from earlier answers.

import { address, offset, poolKey } from "./address";
import { isWhole, type Point, type Report } from "./report";

const PERIOD_MS = 1000;
const TIMEOUT_MS = 4000;
export const HISTORY_MS = 120_000;

export interface Snapshot {
  report: Report;
  /** The shown pool's history. It includes what came before a restart. */
  points: Point[];
  /** Whether the service has restarted since the page was opened. */
  restarted: boolean;
}

export type Failure = { kind: "offline" | "timeout" | "unreachable" | "not_json" } | { kind: "http"; status: number };

export interface Feed {
  latest?: Snapshot;
  /** Why the last request failed, if it did. */
  failure?: Failure;
}

async function request(after: number | null): Promise<Report | Failure> {
  const url = address({
    format: "json",
    view: poolKey === null ? "table" : null,
    offset: poolKey === null ? offset : null,
    after,
  });
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) return { kind: "http", status: response.status };
    const report: Report | null = await response.json();
    return Array.isArray(report?.pools) ? report : { kind: "not_json" };
  } catch (error) {
    if (!navigator.onLine) return { kind: "offline" };
    if (error instanceof SyntaxError) return { kind: "not_json" };
    return { kind: error instanceof DOMException ? "timeout" : "unreachable" };
  }
}

function extend(points: Point[], report: Report): Point[] {
  const added = report.pools.find(isWhole)?.history ?? [];
  const all: Point[] = [];
  for (const point of [...points, ...added]) {
    // A chart needs rising times, and the service's clock can be set back.
    while ((all.at(-1)?.unix_ms ?? -Infinity) >= point.unix_ms) all.pop();
    if (point.unix_ms >= report.unix_ms - HISTORY_MS) all.push(point);
  }
  return all;
}

async function next({ latest }: Feed): Promise<Feed> {
  let answer = await request(latest?.report.uptime_ms ?? null);
  const restarted =
    latest !== undefined && "pools" in answer && answer.started_unix_ms !== latest.report.started_unix_ms;
  // The uptime that was asked about belonged to the old process.
  if (restarted) answer = await request(null);
  if ("kind" in answer) return { latest, failure: answer };
  const points = extend(latest?.points ?? [], answer);
  return { latest: { report: answer, points, restarted: restarted || (latest?.restarted ?? false) } };
}

export async function follow(show: (feed: Feed) => void): Promise<never> {
  for (let feed: Feed = {}; ;) {
    feed = await next(feed);
    show(feed);
    await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  }
}
