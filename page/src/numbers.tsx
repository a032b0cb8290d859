// A pool's levels now, and its counts since it was built.

import { duration, percent, whole } from "./format";
import type { LossCause, Stats } from "./report";

interface FigureProps {
  label: string;
  value: string;
  remark?: string;
  color?: string;
}

export function Figure({ label, value, remark, color }: FigureProps) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>
        <b class={color}>{value}</b> {remark && <small>{remark}</small>}
      </dd>
    </div>
  );
}

const LIMIT_REASONS: Record<string, string> = {
  configured: "set by the settings",
  throughput: "more threads finished more",
  cpu_bound: "more would wait for a CPU",
  contended: "more would wait for each other",
  slowdown: "tasks suddenly slowed",
  stalled: "nothing was finishing",
  burst: "the queue was full",
  quiet: "the pool was quiet",
};

function Limit({ stats: { limit, limit_reason: reason } }: { stats: Stats }) {
  if (limit === null || reason === null) return null;
  return <Figure label="Self-sized limit" value={whole(limit)} remark={LIMIT_REASONS[reason] ?? reason} />;
}

export function Levels({ stats }: { stats: Stats }) {
  const spare = stats.spare_threads > 0 ? `, and ${whole(stats.spare_threads)} spare` : "";
  const capacity = stats.queue_capacity === null ? "unbounded" : `of ${whole(stats.queue_capacity)}`;
  return (
    <>
      <Figure
        label="Threads"
        value={whole(stats.threads - stats.spare_threads)}
        remark={`of ${whole(stats.max_threads)}${spare}`}
      />
      <Limit stats={stats} />
      <Figure label="Active" value={whole(stats.active)} />
      <Figure label="Utilisation, 15 s" value={percent(stats.utilization)} />
      <Figure label="Queued" value={whole(stats.queued)} remark={capacity} />
      {stats.permits > 0 && <Figure label="Permits" value={whole(stats.permits)} remark="places held" />}
      <Figure label="Oldest queued" value={duration(stats.oldest_queued_seconds)} />
      {stats.delayed > 0 && (
        <Figure label="Delayed" value={whole(stats.delayed)} remark={parts([[stats.overdue, "overdue"]])} />
      )}
    </>
  );
}

const LOSSES: [LossCause, string][] = [
  ["refused", "refused"],
  ["discarded", "discarded"],
  ["evicted", "evicted"],
  ["expired", "expired"],
  ["shutdown", "handed back at shutdown"],
  ["no_worker_state", "had no worker state"],
];

const parts = (counts: [number, string][]) =>
  counts.flatMap(([count, words]) => (count > 0 ? `${whole(count)} ${words}` : [])).join(", ");

function Count({ label, count, color, remark }: { count: number } & Omit<FigureProps, "value">) {
  return <Figure label={label} value={whole(count)} color={count > 0 ? color : undefined} remark={remark} />;
}

export function Outcomes({ stats }: { stats: Stats }) {
  const failures = parts([
    [stats.panicked, "panicked"],
    [stats.failed - stats.panicked, "returned an error"],
  ]);
  const losses = parts(LOSSES.map(([cause, words]) => [stats.lost_by_cause[cause], words]));
  return (
    <section class="card">
      <h3>Since the pool was built</h3>
      <dl class="numbers totals">
        <Count label="Accepted" count={stats.accepted} />
        <Count label="Completed" count={stats.completed} />
        {stats.shared_items > 0 && <Count label="More items that shared a task" count={stats.shared_items} />}
        <Count label="Failed" count={stats.failed} color="red" remark={failures} />
        <Count label="Lost" count={stats.lost} color="red" remark={losses} />
        <Count label="Ran on caller" count={stats.ran_on_caller} color="amber" />
        <Count label="Waited for room" count={stats.waited} color="amber" />
        <Count label="Cancelled" count={stats.cancelled} />
        {stats.retries > 0 && <Count label="Retries" count={stats.retries} color="amber" />}
        {stats.handled > 0 && <Count label="Sent to handler" count={stats.handled} color="amber" />}
        {stats.worker_state_failures > 0 && (
          <Count label="Worker state failures" count={stats.worker_state_failures} color="red" />
        )}
        {stats.spawn_failures > 0 && <Count label="Failed thread starts" count={stats.spawn_failures} color="red" />}
      </dl>
    </section>
  );
}
