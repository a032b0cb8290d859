// The table of pools. The service sends them worst first.

import { address, offset } from "./address";
import { Badges, Verdict } from "./badges";
import { amount, duration, plural, whole } from "./format";
import type { Outcome, Report, Summary } from "./report";
import { Table, type Column } from "./table";

const outOf = (value: number, limit: number | null) => (
  <>
    {whole(value)}
    {limit !== null && <span class="note"> of {whole(limit)}</span>}
  </>
);

function rate(title: string, outcome: Outcome, color?: string): Column<Summary> {
  const cell = ({ recent }: Summary) => {
    const value = recent.rates[`${outcome}_per_second`];
    return <span class={value > 0 ? color : "note"}>{amount(value)}</span>;
  };
  return { title, kind: "number", cell, minor: true };
}

const COLUMNS: Column<Summary>[] = [
  { title: "Pool", kind: "text", cell: (pool) => <a href={address({ pool: pool.key })}>{pool.name}</a> },
  { title: "Verdict", kind: "text", cell: (pool) => <Verdict pool={pool} /> },
  { title: "Last minute", kind: "text", cell: (pool) => <Badges pool={pool} /> },
  {
    title: "Active",
    kind: "number",
    cell: ({ stats }) => outOf(stats.active, stats.limit ?? stats.max_threads),
    minor: true,
  },
  {
    title: "Queued",
    kind: "number",
    cell: ({ stats }) => (
      <>
        {outOf(stats.queued, stats.queue_capacity)}
        {stats.permits > 0 && <small class="permits">and {plural(stats.permits, "permit")}</small>}
      </>
    ),
    minor: true,
  },
  {
    title: "Wait p95",
    kind: "number",
    cell: ({ recent }) =>
      recent.wait_p95_seconds === null ? <span class="note">–</span> : duration(recent.wait_p95_seconds),
    minor: true,
  },
  rate("Done/s", "completed"),
  rate("Lost/s", "lost", "red"),
  rate("Failed/s", "failed", "red"),
];

function Paging({ report: { pools, total_pools: total, pools_per_page: step } }: { report: Report }) {
  const end = offset + pools.length;
  if (pools.length === total) return null;
  return (
    <nav aria-label="Pages">
      {pools.length > 0 && <span class="note">{`${whole(offset + 1)} to ${whole(end)}`}</span>}
      {offset > 0 && <a href={address({ offset: Math.max(0, Math.min(offset, total) - step) })}>previous</a>}
      {end < total && <a href={address({ offset: end })}>next</a>}
    </nav>
  );
}

export function Overview({ report }: { report: Report }) {
  const { total_pools: total, troubled_pools: troubled } = report;
  return (
    <section class="card overview">
      <header>
        <h2>{total === 0 ? "No pools yet" : plural(total, "pool")}</h2>
        {troubled > 0 && <span class="note">{whole(troubled)} to look at, worst first</span>}
        <Paging report={report} />
      </header>
      <Table label="Pools" rows={report.pools} columns={COLUMNS} rowKey={(pool) => pool.key} />
    </section>
  );
}
