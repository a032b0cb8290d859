// The tasks that run now, and those that ran when the pool was last full.

import { duration, moment, plural, whole } from "./format";
import type { Pool, RunningTask, Saturation, Task } from "./report";
import { Table, type Column } from "./table";

/** A long path wraps after a slash where it can. */
export const Path = ({ path }: { path: string }) => (
  <code>{path.split(/(?<=[/\\])/).map((part) => [part, <wbr />])}</code>
);

export const NAME: Column<Pick<Task, "name">> = {
  title: "Task",
  kind: "text",
  cell: (task) => task.name ?? <span class="note">unnamed</span>,
};
export const LOCATION: Column<Pick<Task, "location">> = {
  title: "Submitted at",
  kind: "long",
  cell: (task) => <Path path={task.location} />,
};

const traces = (tasks: Task[]): Column<Task> | false =>
  tasks.some((task) => task.trace_id) && {
    title: "Trace",
    kind: "id",
    cell: (task) => task.trace_id && <code>{task.trace_id}</code>,
  };

function doing({ activity }: Task) {
  if (!activity) return null;
  const { kind, detail, lasted_seconds: lasted } = activity;
  return <span class={kind}>{lasted < 1 ? detail : `${detail} for ${duration(Math.round(lasted))}`}</span>;
}

const DOING: Column<Task> = { title: "Doing", kind: "long", cell: doing };

const age = (task: RunningTask) =>
  task.stuck ? <b class="red">{duration(task.age_seconds)}, stuck</b> : duration(task.age_seconds);

export function RunningTasks({ pool: { running, total_running: total } }: { pool: Pool }) {
  const which =
    running.length < total ? `the oldest ${running.length} of ${whole(total)}` : `${whole(total)}, oldest first`;
  return (
    <section class="card">
      <header>
        <h3>Running tasks</h3>
        <span class="note">{total === 0 ? "none" : which}</span>
      </header>
      <Table
        label="Running tasks"
        rows={running}
        columns={[
          { title: "Running for", kind: "number", cell: age },
          NAME,
          { title: "Thread", kind: "text", cell: (task) => task.thread },
          DOING,
          LOCATION,
          traces(running),
        ]}
      />
    </section>
  );
}

export function LastSaturation({ saturation, now }: { saturation: Saturation | null; now: number }) {
  const sites = saturation?.call_sites ?? [];
  return (
    <section class="card">
      <header>
        <h3>Last saturation</h3>
        <span class="note">
          {saturation
            ? `at ${moment(saturation.unix_ms, now)}, with ${plural(saturation.threads, "thread")} and ${whole(saturation.queued)} queued`
            : "never"}
        </span>
      </header>
      <Table
        label="Last saturation"
        rows={sites}
        columns={[
          { title: "Workers held", kind: "number", cell: (site) => whole(site.tasks) },
          { title: "Longest", kind: "number", cell: (site) => duration(site.age_seconds) },
          NAME,
          LOCATION,
          traces(sites),
        ]}
      />
    </section>
  );
}
