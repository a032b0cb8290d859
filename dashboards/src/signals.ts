// The PromQL that dashboards and alerts share.
//
// A signal gives one series for each pool on each instance. It aggregates with `without`, so that
// an alert keeps whatever labels the user's Prometheus adds, such as `namespace`.

import { limits } from './limits.ts';

export type Timing = 'executor_queue_wait_seconds' | 'executor_run_seconds';
export type Metric = `executor_${string}`;

/** Labels that split one pool's series. */
const DETAIL = 'policy, reason, cause, result, state, task';

export const perPool = (series: string) => `sum without (${DETAIL}) (${series})`;
export const anyOf = (...conditions: string[]) => `(${conditions.join(' or ')})`;

/** Which series a query reads, and how far back its rates look. */
export class Signals {
  constructor(
    private readonly matchers: string[],
    readonly window: string,
  ) {}

  where(matcher: string): Signals {
    return new Signals([...this.matchers, matcher], this.window);
  }

  over(window: string): Signals {
    return new Signals(this.matchers, window);
  }

  get(metric: Metric, ...matchers: string[]): string {
    const all = [...this.matchers, ...matchers];
    return all.length > 0 ? `${metric}{${all.join(', ')}}` : metric;
  }

  rate(metric: Metric, ...matchers: string[]): string {
    return `rate(${this.get(metric, ...matchers)}[${this.window}])`;
  }

  increase(metric: Metric, ...matchers: string[]): string {
    return `increase(${this.get(metric, ...matchers)}[${this.window}])`;
  }

  /** Above 0 if the counter rose in the window. `increase` misses a rise before the first scrape. */
  rose(metric: Metric, ...matchers: string[]): string {
    const counter = this.get(metric, ...matchers);
    const isNew = `${counter} > 0 unless last_over_time(${counter}[${this.window}] offset ${this.window})`;
    return anyOf(`${this.increase(metric, ...matchers)} > 0`, `(${isNew})`);
  }

  highest(metric: Metric, ...matchers: string[]): string {
    return `max_over_time(${this.get(metric, ...matchers)}[${this.window}])`;
  }

  inState(states: string): string {
    return `(${perPool(this.get('executor_state', `state=~"${states}"`))} > 0)`;
  }

  /** A backlog is expected of a pool that is paused or draining, and more threads are not the cure. */
  private whileRunning(condition: string): string {
    return `(${condition} and ${this.inState('running')})`;
  }

  rejected(...matchers: string[]): string {
    return this.rate('executor_rejected_tasks_total', ...matchers);
  }

  dropped(...matchers: string[]): string {
    return this.rate('executor_dropped_tasks_total', ...matchers);
  }

  /** Submissions that returned an error or were discarded. */
  turnedAway(...matchers: string[]): string {
    return this.rejected('policy=~"abort|discard"', ...matchers);
  }

  /** Accepted tasks that never ran, and that nobody cancelled. */
  get droppedUnasked(): string {
    return this.dropped('reason!="cancelled"');
  }

  /** Each task once: `discard_oldest` counts the newcomer, and its victim is a drop. */
  get shed(): string {
    return `(${perPool(this.turnedAway())} + ${perPool(this.droppedUnasked)})`;
  }

  /** Cancellations, when they are many. A few are tasks that were no longer wanted. */
  get givenUp(): string {
    const queued = perPool(this.dropped('reason="cancelled"'));
    const cancelled = `(${queued} + ${this.rate('executor_cancelled_running_tasks_total')})`;
    return this.whileRunning(`${cancelled} > ${limits.cancelledShare} * ${this.accepted}`);
  }

  get lost(): string {
    return anyOf(`${this.shed} + ${this.givenUp}`, this.shed);
  }

  get accepted(): string {
    return this.rate('executor_accepted_tasks_total');
  }

  get completed(): string {
    return this.rate('executor_completed_tasks_total');
  }

  /** Leaves out terminated pools, which keep their last sizes. */
  size(metric: Metric): string {
    return `(${this.get(metric)} and ${this.inState('.+')})`;
  }

  get maxThreads(): string {
    return this.size('executor_pool_max_threads');
  }

  /** How many tasks may run at once. An instance of an older version has only `max_threads`. */
  get limit(): string {
    const limit = anyOf(this.get('executor_pool_limit_threads'), this.get('executor_pool_max_threads'));
    return `(${limit} and ${this.inState('.+')})`;
  }

  /** `auto_size` could raise the limit, so no number for `max_threads` would help. */
  get belowMax(): string {
    return `${this.get('executor_pool_limit_threads')} < ${this.get('executor_pool_max_threads')}`;
  }

  /** Permits count too. Absent for an unbounded or zero-length queue, which cannot be a share full. */
  get queueFill(): string {
    const taken = `${this.get('executor_queue_capacity_tasks')} - ${this.get('executor_queue_remaining_tasks')}`;
    return `(${taken}) / (${this.size('executor_queue_capacity_tasks')} > 0 < +Inf)`;
  }

  /** Weighted by threads. Spare threads, or a limit that was just lowered, can take it past 1. */
  utilisation(by: string): string {
    const busy = `sum by (${by}) (${this.get('executor_busy_threads')})`;
    return `clamp_max(${busy} / sum by (${by}) ${this.limit}, 1)`;
  }

  /**
   * Tasks a second in each bucket. A busy pool sends `metrics` and OpenTelemetry only some samples, so
   * those are scaled back to the true count. Otherwise a quiet task name or instance would weigh too much.
   */
  buckets(timing: Timing): string {
    const sampled = this.rate(`${timing}_bucket`);
    const scale = `${this.rate('executor_task_completions_total')} / (${this.rate(`${timing}_count`)} > 0) > 1`;
    return `${sampled} * ignoring (le) group_left () (${scale}) or ${sampled}`;
  }

  /**
   * Buckets add up across instances and tasks. Summaries cannot, so the worst one stands for them,
   * which is an upper bound. The comparisons remove the NaN or 0 of a pool that ran nothing.
   */
  percentile(quantile: 0.5 | 0.9 | 0.99, timing: Timing, grouping: { by: string } | 'per pool'): string {
    const [buckets, result] =
      grouping === 'per pool'
        ? ['without (task)', 'without (task, quantile)']
        : [`by (${['le', grouping.by].filter(Boolean).join(', ')})`, `by (${grouping.by})`];
    const histogram = `histogram_quantile(${quantile}, sum ${buckets} (${this.buckets(timing)})) >= 0`;
    const summary = `${this.highest(timing, `quantile="${quantile}"`)} >= 0`;
    return `max ${result} (${histogram} or (${summary} and ignoring (quantile) ${this.rate(`${timing}_count`)} > 0))`;
  }

  /** The series of the pool's verdict, if its `cause` matches. */
  diagnosed(matcher: string): string {
    return `(${this.get('executor_diagnosis', matcher)} == 1)`;
  }

  /** Absent unless more threads would help. */
  get suggestedMaxThreads(): string {
    return `(${this.get('executor_suggested_max_threads')} > 0)`;
  }

  /** Work in hand for each thread allowed. Unlike utilisation, it goes on rising past 1. */
  get load(): string {
    const inHand = `(${this.get('executor_busy_threads')} + ${this.get('executor_queued_tasks')})`;
    return this.whileRunning(`${inHand} / ${this.limit}`);
  }

  private get foundFull(): string {
    return perPool(this.rejected('reason=~"saturated|group_limit"'));
  }

  get saturated(): string {
    const utilisation = `avg_over_time(${this.get('executor_utilization_ratio')}[${this.window}])`;
    return this.whileRunning(
      anyOf(
        `${utilisation} > ${limits.saturatedUtilisation}`,
        `${this.foundFull} > ${limits.saturatedRejections} * ${this.accepted}`,
      ),
    );
  }

  /** A task enters the histogram when it ends, so the oldest one still queued counts too. */
  get slowQueue(): string {
    return this.whileRunning(
      anyOf(
        `${this.percentile(0.99, 'executor_queue_wait_seconds', 'per pool')} > ${limits.slowWaitSeconds}`,
        `${this.get('executor_queue_oldest_seconds')} > ${limits.slowWaitSeconds}`,
      ),
    );
  }

  /** Work waits and nothing finishes. With no queue, the work waits outside or is turned away. */
  get stalled(): string {
    const keptOut = anyOf(`${this.get('executor_blocked_submitters')} > 0`, `${this.foundFull} > 0`);
    const waiting = anyOf(
      `${this.get('executor_queue_oldest_seconds')} > ${limits.stalledSeconds}`,
      `(${this.get('executor_longest_running_seconds')} > ${limits.stalledSeconds} and ${keptOut})`,
    );
    return `(${waiting} and ${this.completed} == 0 unless ${this.inState('paused')})`;
  }

  get stuck(): string {
    return `${this.get('executor_stuck_tasks')} > 0`;
  }

  /**
   * Divides by all that can fail once. `completed` lacks tasks that their submitter ran and items that
   * shared a task, and has every attempt of a retried one. An older version lacks some of these series.
   */
  get failing(): string {
    const orZero = (series: string) => anyOf(perPool(series), `0 * ${this.completed}`);
    const onCaller = perPool(this.rejected('policy="caller_runs"'));
    const shared = orZero(this.rate('executor_shared_items_total'));
    const ran = `${this.completed} + ${onCaller} + ${shared} - ${orZero(this.rate('executor_task_retries_total'))}`;
    return `${perPool(this.rate('executor_failed_tasks_total'))} / (${ran} > 0) > ${limits.failedShare}`;
  }

  get failingSchedules(): string {
    return `${this.get('executor_failing_schedules')} > 0`;
  }

  get spawnFailing(): string {
    return this.rose('executor_spawn_failures_total');
  }
}
