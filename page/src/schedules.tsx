// A pool's periodic tasks.

import { ago, duration, whole } from "./format";
import type { Pool, Schedule } from "./report";
import { Table } from "./table";
import { LOCATION, NAME } from "./tasks";

function lastRun({ last_outcome: outcome, last_run_seconds_ago: seconds }: Schedule) {
  if (outcome === null || seconds === null) return <span class="note">none yet</span>;
  const text = `${outcome} ${ago(seconds)}`;
  return outcome === "succeeded" ? text : <b class="red">{text}</b>;
}

const lastSuccess = ({ last_success_seconds_ago: seconds }: Schedule) => (seconds === null ? "never" : ago(seconds));

function nextRun({ next_run_seconds: seconds, failing }: Schedule) {
  if (seconds !== null) return `in ${duration(seconds)}`;
  return failing ? <b class="red">due or running</b> : "due or running";
}

export function Schedules({ pool: { schedules, stats } }: { pool: Pool }) {
  if (schedules.length === 0) return null;
  const part = schedules.length < stats.schedules ? `${schedules.length} of ` : "";
  return (
    <section class="card">
      <header>
        <h3>Schedules</h3>
        <span class="note">{`${part}${whole(stats.schedules)}, failing ones first`}</span>
      </header>
      <Table
        label="Schedules"
        rows={schedules}
        columns={[
          NAME,
          { title: "Every", kind: "number", cell: (it) => duration(it.period_seconds) },
          { title: "Last run", kind: "text", cell: lastRun },
          { title: "Last success", kind: "text", cell: lastSuccess },
          { title: "Next run", kind: "text", cell: nextRun },
          { title: "Runs", kind: "number", cell: (it) => whole(it.runs) },
          { title: "Skipped", kind: "number", cell: (it) => whole(it.skipped) },
          LOCATION,
        ]}
      />
    </section>
  );
}
