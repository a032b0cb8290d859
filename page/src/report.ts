// The JSON that src/export/status writes.

export type Outcome = "completed" | "failed" | "lost" | "ran_on_caller" | "waited" | "handled" | "cancelled";
export type Rates = Record<`${Outcome}_per_second`, number>;
export type LossCause = "refused" | "discarded" | "evicted" | "expired" | "shutdown" | "no_worker_state";

export type Concern =
  | "terminated"
  | "idle"
  | "working"
  | "cancelling"
  | "overflowing"
  | "not_running"
  | "failing"
  | "slow"
  | "losing_work"
  | "stuck";

interface Levels {
  threads: number;
  active: number;
  core_threads: number;
  max_threads: number;
  /** What `auto_size` has chosen, if it is on. */
  limit: number | null;
  queued: number;
  peak_queued: number;
  queue_capacity: number | null;
}

/** One second of a pool's history. */
export interface Point extends Levels, Rates, Record<`${"wait" | "run"}_${"mean" | "p95"}_seconds`, number | null> {
  unix_ms: number;
  peak_active: number;
}

export interface Stats extends Levels, Record<Outcome, number> {
  state: "running" | "paused" | "draining" | "stopping" | "terminated";
  limit_reason: string | null;
  spare_threads: number;
  oldest_queued_seconds: number;
  permits: number;
  shared_items: number;
  blocked_submitters: number;
  delayed: number;
  overdue: number;
  schedules: number;
  failing_schedules: number;
  stuck: number;
  utilization: number;
  accepted: number;
  lost_by_cause: Record<LossCause, number>;
  retries: number;
  panicked: number;
  spawn_failures: number;
  active_groups: number;
  threads_without_state: number;
  worker_state_failures: number;
}

export type Activity = "computing" | "waiting_for_cpu" | "waiting_on_lock" | "waiting_on_io" | "sleeping" | "unknown";

/** In seconds of thread time. */
export type TimeSplit = Record<Activity, number>;

export interface Diagnosis {
  evidence: string;
  advice: string | null;
  culprit: { name: string | null; location: string } | null;
  group: string | null;
  suggested_max_threads: number | null;
  window_seconds: number;
  time: TimeSplit;
  time_by_task: { task: string; time: TimeSplit }[];
  cpu: { cores: number; used: number | null; throttled: number | null };
}

export interface Group {
  name: string;
  weight: number;
  running: number;
  queued: number;
  share: number;
}

export interface Task {
  name: string | null;
  location: string;
  age_seconds: number;
  thread: string;
  trace_id: string | null;
  activity: { kind: Activity; detail: string; lasted_seconds: number } | null;
}

export interface RunningTask extends Task {
  stuck: boolean;
}

export interface Schedule extends Pick<Task, "name" | "location"> {
  period_seconds: number;
  runs: number;
  skipped: number;
  last_outcome: "succeeded" | "failed" | "panicked" | "dropped" | null;
  last_run_seconds_ago: number | null;
  last_success_seconds_ago: number | null;
  next_run_seconds: number | null;
  failing: boolean;
}

export interface Saturation {
  unix_ms: number;
  seconds_ago: number;
  threads: number;
  queued: number;
  call_sites: (Task & { tasks: number })[];
}

/** A pool as the table shows it. */
export interface Summary {
  key: string;
  name: string;
  /** The verdict, such as `too_few_threads`. */
  cause: string;
  undeclared: boolean;
  stats: Stats;
  recent: {
    concern: Concern;
    concern_seconds_ago: number;
    rates: Rates;
    last_minute: Record<Outcome, number>;
    wait_p95_seconds: number | null;
  };
}

export interface Pool extends Summary {
  diagnosis: Diagnosis;
  groups: Group[];
  settings: Record<string, string>;
  settings_changed_unix_ms: number | null;
  total_running: number;
  running: RunningTask[];
  schedules: Schedule[];
  last_saturation: Saturation | null;
  history: Point[];
}

export interface Report {
  started_unix_ms: number;
  uptime_ms: number;
  unix_ms: number;
  total_pools: number;
  troubled_pools: number;
  pools_per_page: number;
  refused_reloads: { unix_ms: number; error: string }[];
  pools: (Summary | Pool)[];
}

export const isWhole = (pool: Summary | Pool): pool is Pool => "history" in pool;
