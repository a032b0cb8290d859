// A pool's condition in a few words.

import { ago, plural, whole } from "./format";
import type { Concern, Outcome, Summary } from "./report";

type Badge = [color: string, text: string];

/** These are shown with their count for the last minute. */
const SETBACKS: [Outcome, ...Badge][] = [
  ["lost", "red", "lost"],
  ["failed", "red", "failed"],
  ["ran_on_caller", "amber", "ran on caller"],
  ["waited", "amber", "waited for room"],
  ["handled", "amber", "sent to handler"],
  ["cancelled", "grey", "cancelled"],
];

/** These leave no count behind, and yet keep a pool high in the table for a minute. */
const PAST: Partial<Record<Concern, string>> = { stuck: "stuck", slow: "slow", not_running: "paused" };

function badges({ cause, stats, recent, undeclared }: Summary, period: string): Badge[] {
  const found: Badge[] = [];
  // A pause is a verdict, and has that badge.
  if (stats.state !== "running" && stats.state !== cause)
    found.push([stats.state === "terminated" ? "grey" : "amber", stats.state]);
  if (stats.stuck > 0) found.push(["red", `${whole(stats.stuck)} stuck`]);
  if (stats.threads_without_state > 0)
    found.push(["red", `${plural(stats.threads_without_state, "worker")} without state`]);
  if (stats.blocked_submitters > 0) found.push(["amber", `${whole(stats.blocked_submitters)} waiting for room`]);
  if (stats.failing_schedules > 0) found.push(["red", `${plural(stats.failing_schedules, "schedule")} failing`]);
  if (stats.overdue > 0) found.push(["amber", `${whole(stats.overdue)} overdue`]);
  for (const [outcome, color, words] of SETBACKS) {
    const count = recent.last_minute[outcome];
    if (count > 0) found.push([color, `${whole(count)} ${words}${period}`]);
  }
  const past = PAST[recent.concern];
  if (past && recent.concern_seconds_ago > 0 && stats.state === "running") {
    found.push(["grey", `${past} ${ago(recent.concern_seconds_ago)}`]);
  }
  if (undeclared) found.push(["amber", "not in the file"]);
  return found;
}

/** `period` follows each count, where no heading says what time it covers. */
export function Badges({ pool, period = "" }: { pool: Summary; period?: string }) {
  const found = badges(pool, period);
  if (found.length === 0) return null;
  return (
    <span class="badges">
      {found.map(([color, text]) => (
        <span class={`badge ${color}`}>{text}</span>
      ))}
    </span>
  );
}

export function Verdict({ pool }: { pool: Summary }) {
  // The verdict is about what holds tasks up. A pool whose tasks fail can be healthy by it, but must not look well.
  const healthy = badges(pool, "").length === 0 ? "green" : "grey";
  const color = pool.cause === "healthy" ? healthy : pool.cause === "paused" ? "amber" : "red";
  return <span class={`badge ${color}`}>{pool.cause.replaceAll("_", " ").replace("cpu", "CPU")}</span>;
}
