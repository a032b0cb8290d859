// The service's diagnosis, shown as it comes. The page draws no conclusions of its own.

import { amount, duration, percent, whole } from "./format";
import { Figure } from "./numbers";
import type { Activity, Diagnosis, TimeSplit } from "./report";
import { Table, type Column } from "./table";
import { Path } from "./tasks";

const ACTIVITIES: [Activity, string][] = [
  ["computing", "Computing"],
  ["waiting_for_cpu", "Waiting for CPU"],
  ["waiting_on_lock", "On a lock"],
  ["waiting_on_io", "On I/O"],
  ["sleeping", "Sleeping"],
  ["unknown", "Unknown"],
];

export function Explanation({ diagnosis }: { diagnosis: Diagnosis }) {
  const { evidence, culprit, group, advice, suggested_max_threads: suggested } = diagnosis;
  return (
    <dl class="explanation">
      <dt>Evidence</dt>
      <dd class="sentence">{evidence}.</dd>
      {culprit && (
        <>
          <dt>Most to blame</dt>
          <dd>
            {culprit.name === null ? "The task" : <b>{culprit.name}</b>} from <Path path={culprit.location} />
          </dd>
        </>
      )}
      {group !== null && (
        <>
          <dt>Group</dt>
          <dd>
            <b>{group}</b>
          </dd>
        </>
      )}
      {advice !== null && (
        <>
          <dt>Next step</dt>
          <dd class="sentence">{advice}.</dd>
        </>
      )}
      {suggested !== null && (
        <>
          <dt>Suggested max_threads</dt>
          <dd>
            <b>{whole(suggested)}</b>
          </dd>
        </>
      )}
    </dl>
  );
}

export function Cores({ cpu: { cores, used, throttled } }: Pick<Diagnosis, "cpu">) {
  return (
    <>
      <Figure label="Cores" value={amount(cores)} remark={used === null ? undefined : `${used.toFixed(1)} busy`} />
      {throttled !== null && (
        <Figure
          label="Throttled"
          value={percent(throttled)}
          remark="of periods"
          color={throttled > 0 ? "amber" : undefined}
        />
      )}
    </>
  );
}

interface Row {
  /** Null for the whole pool. */
  task: string | null;
  time: TimeSplit;
}

const total = (time: TimeSplit) => Object.values(time).reduce((sum, part) => sum + part, 0);

function Bar({ time }: Row) {
  return (
    <span class="shares" aria-hidden>
      {ACTIVITIES.map(([activity]) => (
        <i class={activity} style={{ width: `${(100 * time[activity]) / total(time)}%` }} />
      ))}
    </span>
  );
}

function share([activity, title]: [Activity, string]): Column<Row> {
  const cell = ({ time }: Row) => {
    const part = time[activity] / total(time);
    return part >= 0.005 && <b class={activity}>{percent(part)}</b>;
  };
  return { title, kind: "number", cell };
}

export function WhereTimeGoes({ diagnosis: { time, time_by_task, window_seconds } }: { diagnosis: Diagnosis }) {
  const rows = [{ task: null, time }, ...time_by_task].filter((row) => total(row.time) > 0);
  return (
    <section class="card time">
      <header>
        <h3>Where the time goes</h3>
        <span class="note">
          {rows.length > 0 ? `run time in the last ${duration(Math.round(window_seconds))}` : "no work lately"}
        </span>
      </header>
      <Table
        label="Where the time goes"
        rows={rows}
        columns={[
          { title: "Task", kind: "text", cell: ({ task }) => task ?? <b>all tasks</b> },
          { title: "Threads", kind: "number", cell: (row) => (total(row.time) / window_seconds).toFixed(2) },
          { title: "", kind: "long", cell: Bar },
          ...ACTIVITIES.filter(([activity]) => activity !== "unknown" || time.unknown > 0).map(share),
        ]}
      />
    </section>
  );
}
