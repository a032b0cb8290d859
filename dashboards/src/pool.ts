// One pool in detail. Counts add up over the chosen instances, and ages are the worst.

import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { advice, chosenInstances, FOLLOW_DIAGNOSIS, headlines, multiVariable, ONLY_CREWPOOL, page, POOL_UID, variable } from './page.ts';
import { chart, DATASOURCE, heatmap, stat } from './panels.ts';
import { anyOf, type Metric, perPool, type Timing } from './signals.ts';
import { STATUS_HELP } from './status.ts';

const s = chosenInstances.where('name="$pool"');
const tasks = s.where('task=~"$task"');
const now = headlines(s, 'name');

const total = (metric: Metric) => `sum(${s.get(metric)})`;
const size = (metric: Metric) => `sum${s.size(metric)}`;
const peak = (metric: Metric) => `sum(${s.highest(metric)} and ${s.get(metric)})`;
/** Leaves out what is not happening, to keep the legend short. */
const split = (labels: string, series: string) => `sum by (${labels}) (${series}) > 0`;

const summary = [
  stat({
    title: 'Status', width: 12, ...now.status,
    shows: 'The most serious thing that holds for this pool now.',
    bad: STATUS_HELP,
    action: 'Confirm it in the panels below. The runbooks in the manual go through each case.',
  }),
  stat({
    title: 'Diagnosis', width: 12, ...now.diagnosis,
    shows: "The pool's own verdict on what holds its tasks up, from the last 10 seconds on the worst instance.",
    bad: 'Anything but healthy.',
    action: 'The status page and the log line `pool is slow` give the evidence, and the task and source line most to blame.',
  }),
  stat({ title: 'Utilisation', width: 4, ...now.utilisation, ...advice.utilisation }),
  stat({
    title: 'Throughput', width: 5, ...now.throughput,
    shows: 'Tasks that workers finish each second, failed ones included.',
    bad: '0 while tasks are queued.',
    action: 'Look at "Oldest queued and longest running", and check that the pool is not paused.',
  }),
  stat({ title: 'p99 wait', width: 5, ...now.wait, ...advice.wait }),
  stat({ title: 'Work lost', width: 5, ...now.lost, ...advice.lost }),
  stat({ title: 'Stuck tasks', width: 5, ...now.stuck, ...advice.stuck }),
];

const capacity = [
  chart({
    title: 'Threads', width: 8, unit: 'short', whole: true,
    shows: 'Threads running a task and threads alive, against the settings. The peak catches bursts between scrapes. ' +
      'Spare threads stand in for workers that wait on the pool, and may take both past max. With `auto_size`, max is the limit that it has chosen.',
    bad: 'Active at max, or alive held at core while tasks queue.',
    action: 'At max, follow the diagnosis. Held at core, raise `core_threads` or set `eager_growth`.',
    lines: [
      { legend: 'active', expr: total('executor_active_threads'), color: 'green' },
      { legend: 'alive', expr: total('executor_pool_size_threads'), color: 'blue' },
      { legend: 'spare', expr: total('executor_spare_threads'), color: 'purple' },
      { legend: 'without state', expr: total('executor_without_state_threads'), color: 'orange' },
      { legend: 'peak active', expr: peak('executor_active_peak_threads'), color: 'green', guide: true },
      { legend: 'core', expr: size('executor_pool_core_threads'), color: 'text', guide: true },
      { legend: 'max', expr: `sum${s.limit}`, color: 'red', guide: true },
    ],
  }),
  chart({
    title: 'Queue', width: 8, unit: 'short', whole: true,
    shows: 'Tasks queued, the recent peak, places that permits hold, and submitters waiting for room. An unbounded queue has no capacity line.',
    bad: 'Depth that stays at capacity, or climbs without end.',
    action: 'If only the peak reaches capacity, raise `queue_capacity`. If depth does, follow the diagnosis: a longer queue only adds wait.',
    lines: [
      { legend: 'depth', expr: total('executor_queued_tasks'), color: 'blue' },
      { legend: 'permits', expr: total('executor_held_permits'), color: 'purple' },
      { legend: 'blocked submitters', expr: total('executor_blocked_submitters'), color: 'orange' },
      { legend: 'peak', expr: peak('executor_queue_peak_tasks'), color: 'blue', guide: true },
      { legend: 'capacity', expr: `${size('executor_queue_capacity_tasks')} < +Inf`, color: 'red', guide: true },
    ],
  }),
  chart({
    title: 'Accepted and completed', width: 8, unit: 'ops',
    shows: 'Tasks going in and coming out.',
    bad: 'Accepted above completed for long: the difference is queued or dropped.',
    action: FOLLOW_DIAGNOSIS,
    lines: [
      { legend: 'accepted', expr: `sum(${s.accepted})`, color: 'blue' },
      { legend: 'completed', expr: `sum(${s.completed})`, color: 'green' },
    ],
  }),
];

const outcomes = [
  chart({
    title: 'Work lost, by cause', width: 8, unit: 'ops', stacked: true, ...advice.lost,
    action: `${advice.lost.action} For \`key_limit\` raise \`max_queued_per_key\`; for \`expired\` you can also raise \`start_deadline\`.`,
    lines: [
      { legend: 'refused: {{reason}}', expr: split('reason', s.turnedAway('policy="abort"')), color: 'red' },
      { legend: 'discarded: {{reason}}', expr: split('reason', s.turnedAway('policy="discard"')), color: 'orange' },
      { legend: 'dropped: {{reason}}', expr: split('reason', s.droppedUnasked), color: 'purple' },
      { legend: 'given up', expr: `sum${s.givenUp}`, color: 'blue' },
      { legend: 'all lost', expr: now.lost.expr, color: 'text', guide: true },
    ],
  }),
  chart({
    title: 'Work slowed, by policy', width: 8, unit: 'ops',
    shows:
      'Submissions that met a full pool and were not lost: they ran on the submitter, waited for room, ' +
      'took the place of an older task, or went to your own handler.',
    bad: 'Any steady rate. Under `caller_runs` and `block`, the delay lands on request threads.',
    action: FOLLOW_DIAGNOSIS,
    lines: (['caller_runs', 'block', 'discard_oldest', 'custom'] as const).map((policy, index) => ({
      legend: policy,
      expr: `sum(${s.rejected(`policy="${policy}"`)})`,
      color: (['orange', 'yellow', 'purple', 'blue'] as const)[index],
    })),
  }),
  chart({
    title: 'Failed and cancelled', width: 8, unit: 'ops',
    shows: 'Tasks that panicked or reported an error, and tasks cancelled before they started or while they ran.',
    bad: 'Any panic, errors above their usual rate, or cancellations that rise with the wait.',
    action: 'The log names each failed task and its line. Rising cancellations mean that callers give up: shorten the wait.',
    lines: [
      { legend: 'panic', expr: `sum(${s.rate('executor_failed_tasks_total', 'cause="panic"')})`, color: 'red' },
      { legend: 'error', expr: `sum(${s.rate('executor_failed_tasks_total', 'cause="error"')})`, color: 'orange' },
      { legend: 'cancelled', expr: `sum(${s.dropped('reason="cancelled"')})`, color: 'blue' },
      { legend: 'cancelled while running', expr: `sum(${s.rate('executor_cancelled_running_tasks_total')})`, color: 'purple' },
    ],
  }),
  chart({
    title: 'Turned away and dropped, by task', width: 12, unit: 'ops', empty: 'None',
    shows: 'For each task name, submissions that were refused or discarded, and accepted tasks that never ran.',
    bad: 'Any task that must not be lost.',
    action: 'Give that task a higher priority, or a pool of its own.',
    lines: [
      { legend: 'turned away: {{task}}', expr: split('task', tasks.rate('executor_task_rejections_total', 'policy=~"abort|discard"')) },
      { legend: 'dropped: {{task}}', expr: split('task', tasks.rate('executor_task_drops_total')) },
    ],
  }),
  chart({
    title: 'Failures, by task', width: 12, unit: 'ops', empty: 'None',
    shows: 'Panics and reported errors for each task name.',
    bad: 'One name above its usual rate.',
    action: 'The log gives its message and its line.',
    lines: [{ legend: '{{task}}', expr: split('task', tasks.rate('executor_task_failures_total')) }],
  }),
];

function latency(name: string, timing: Timing, help: { bad: string; action: string }) {
  const common = { ...help, width: 8, unit: 's', empty: 'No task finished' } as const;
  const percentiles = [[0.5, 'green'], [0.9, 'yellow'], [0.99, 'orange']] as const;
  return [
    chart({
      ...common, title: name,
      shows: 'Percentiles over the chosen tasks and instances. Summaries cannot be merged, so there the worst one is shown.',
      lines: percentiles.map(([quantile, color]) => ({
        legend: `p${quantile * 100}`,
        expr: tasks.percentile(quantile, timing, { by: 'name' }),
        color,
      })),
    }),
    chart({
      ...common, title: `${name}, p99 by task`,
      shows: 'The 99th percentile for each name given with `pool.task().name(..)`.',
      lines: [{ legend: '{{task}}', expr: tasks.percentile(0.99, timing, { by: 'task' }) }],
    }),
    heatmap({
      ...common, title: `${name}, distribution`,
      empty: 'No buckets: no task has finished, or the exporter emits summaries',
      shows: 'Tasks per second in each bucket. Instances that export summaries are not in it.',
      expr: `sum by (le) (${tasks.buckets(timing)})`,
    }),
  ];
}

const timings = [
  ...latency('Wait time', 'executor_queue_wait_seconds', advice.wait),
  ...latency('Run time', 'executor_run_seconds', {
    bad: 'A rise at the same throughput, or a second band of slow tasks.',
    action: 'Look at what the slow task calls. Move slow tasks to a pool of their own, so that quick ones do not wait behind them.',
  }),
];

const backlog = [
  chart({
    title: 'Oldest queued and longest running', width: 8, unit: 's',
    shows: 'Ages of tasks that have not finished. Percentiles go quiet when a pool hangs, and these do not.',
    bad: 'A straight climb.',
    action: advice.stuck.action,
    lines: [
      { legend: 'oldest queued', expr: `max(${s.get('executor_queue_oldest_seconds')})`, color: 'blue' },
      { legend: 'longest running', expr: `max(${s.get('executor_longest_running_seconds')})`, color: 'orange' },
    ],
  }),
  chart({
    title: 'Queue by priority', width: 8, unit: 'short', whole: true, stacked: true,
    shows: 'Queued tasks at each priority. They share one capacity.',
    bad: 'High-priority tasks queue, or low-priority ones fill the queue.',
    action: 'Mark fewer tasks high. Give low ones a `start_deadline`, or use `discard_oldest`, which evicts them first.',
    lines: ([['high', 'orange'], ['normal', 'blue'], ['low', 'purple']] as const).map(([priority, color]) => ({
      legend: priority,
      expr: `sum(${s.get('executor_priority_queued_tasks', `priority="${priority}"`)})`,
      color,
    })),
  }),
  chart({
    title: 'Per-key order', width: 8, unit: 'short', whole: true,
    shows: 'Keys with a task queued or running, and tasks waiting behind another of the same key.',
    bad: 'Many tasks behind few keys. More threads cannot help, since a key runs one task at a time.',
    action: 'Use a finer key or make its tasks quicker. `max_queued_per_key` keeps one key from filling the queue.',
    lines: [
      { legend: 'waiting for their key', expr: total('executor_key_queued_tasks'), color: 'orange' },
      { legend: 'keys in use', expr: total('executor_active_keys'), color: 'blue' },
    ],
  }),
];

const ACTIVITIES = [
  ['computing', 'green'], ['waiting_for_cpu', 'red'], ['waiting_on_lock', 'orange'],
  ['waiting_on_io', 'blue'], ['sleeping', 'purple'], ['unknown', 'text'],
] as const;

const time = [
  chart({
    title: 'Threads by activity', width: 8, unit: 'short', stacked: true, empty: 'No task ran',
    shows: 'What the threads that have a task are doing, sampled and averaged over 10 seconds.',
    bad: 'Much waiting for a CPU or on a lock. More threads only add to either.',
    action: 'See which task it is in the next panel.',
    colors: ACTIVITIES,
    lines: [{ legend: '{{activity}}', expr: split('activity', s.get('executor_activity_threads')) }],
  }),
  chart({
    title: 'Threads by task and activity', width: 8, unit: 'short', stacked: true, empty: 'No task ran',
    shows: 'The same for each task name.',
    bad: 'One name that holds most of the threads, or that has begun to wait.',
    action: 'The status page gives its source line, and the peer, file or lock that it waits on.',
    lines: [{ legend: '{{task}}: {{activity}}', expr: split('task, activity', tasks.get('executor_task_activity_threads')) }],
  }),
  chart({
    title: 'Instances by diagnosis', width: 8, unit: 'short', whole: true, stacked: true,
    shows: 'How many instances gave each verdict.',
    bad: 'One instance that differs from the rest, or a cause that began with a release.',
    action: 'The runbooks in the manual go through each cause.',
    colors: [
      ['healthy', 'green'], ['paused', 'text'], ['too_few_threads', 'blue'], ['cpu_bound', 'red'], ['contended', 'orange'],
      ['long_tasks', 'purple'], ['stuck', 'dark-red'], ['hot_key', 'yellow'], ['group_limit', 'dark-yellow'],
      ['bursts', 'dark-blue'], ['spawn_failing', 'dark-purple'], ['no_worker_state', 'dark-green'],
      ['unknown', 'dark-orange'],
    ],
    lines: [{ legend: '{{cause}}', expr: split('cause', s.get('executor_diagnosis')) }],
  }),
  chart({
    title: 'Cores', width: 12, unit: 'short',
    shows: 'The cores that this pool computes on, and those that its processes may use: their CPUs, or a lower cgroup quota.',
    bad: 'Computing near the limit while tasks queue. If it is far below and threads wait for a CPU, a neighbour has the cores.',
    action: 'Add cores or instances, or compute less.',
    lines: [
      { legend: 'computing', expr: `sum(${s.get('executor_activity_threads', 'activity="computing"')})`, color: 'green' },
      { legend: 'allowed', expr: size('executor_cpu_cores'), color: 'red', guide: true },
    ],
  }),
  chart({
    title: 'CPU throttling', width: 12, unit: 'percentunit',
    shows: "The share of the cgroup's periods in which its CPU quota ran out, on the worst instance.",
    bad: 'More than a few percent: every thread of the process stops until the period ends.',
    action: "Raise the container's CPU limit.",
    lines: [{ legend: 'throttled', expr: `max(${s.get('executor_cpu_throttled_ratio')})`, color: 'red' }],
  }),
];

const LIMIT_REASONS = ['configured', 'throughput', 'cpu_bound', 'contended', 'slowdown', 'stalled', 'burst', 'quiet'];
/** What each value of the Growth panel means. */
const GROWTH = ['queue first', 'eager', ...LIMIT_REASONS.map((reason) => `auto: ${reason}`)];
const autoGrowth = (reason: string) =>
  `${perPool(`${s.get('executor_pool_limit_reason', `reason="${reason}"`)} == 1`)} * ${GROWTH.indexOf(`auto: ${reason}`)}`;

const scheduling = [
  chart({
    title: 'Delayed tasks', width: 8, unit: 'short', whole: true,
    shows: 'Tasks that wait for their time to come, and the part of them that is due and waits for room.',
    bad: 'Overdue tasks that last, or a climb towards `max_delayed_tasks`.',
    action: 'For overdue tasks raise `max_threads`, or spread them with `jitter`. For a climb, cancel those no longer needed.',
    lines: [
      { legend: 'delayed', expr: total('executor_delayed_tasks'), color: 'blue' },
      { legend: 'overdue', expr: total('executor_overdue_tasks'), color: 'orange' },
    ],
  }),
  chart({
    title: 'Schedules', width: 8, unit: 'short', whole: true,
    shows: 'Periodic tasks, and those whose latest run did not succeed or is long overdue.',
    bad: 'Any that stay failing.',
    action: 'The status page names them, and the log has their errors.',
    lines: [
      { legend: 'all', expr: total('executor_schedules'), color: 'blue' },
      { legend: 'failing', expr: total('executor_failing_schedules'), color: 'red' },
    ],
  }),
  chart({
    title: 'Retries and skipped runs, by task', width: 8, unit: 'ops',
    shows: 'Attempts that failed and are tried again, and runs that a periodic task left out after a stall.',
    bad: 'Any that go on.',
    action: 'For retries, look at what the task calls. For skipped runs, lengthen the period or raise their priority.',
    lines: [
      { legend: 'retried: {{task}}', expr: split('task', tasks.rate('executor_task_retries_total')) },
      { legend: 'skipped: {{task}}', expr: split('task', tasks.rate('executor_task_skipped_runs_total')) },
    ],
  }),
];

const setting = { width: 6, unit: 'short' } as const;
const sizing = [
  stat({
    ...setting, title: 'Suggested max_threads', empty: 'no more needed',
    expr: `max${s.suggestedMaxThreads}`,
    shows: 'What would keep up on the busiest instance. It shows only while the diagnosis is that more threads would help.',
    bad: 'Any number.',
    action: 'Set `max_threads` to it, if what the tasks call can take more.',
  }),
  stat({
    ...setting, title: 'Current max_threads', empty: 'terminated', expr: `min${s.maxThreads}`,
    shows: 'The setting on each instance, or the lowest if they differ.',
    bad: 'Below the suggestion.',
    action: 'Edit the configuration file or call `reconfigure`. Neither needs a restart.',
  }),
  stat({
    ...setting, title: 'Growth', empty: 'terminated',
    expr: `min(${anyOf(...LIMIT_REASONS.map(autoGrowth), s.get('executor_eager_growth'))} and ${s.maxThreads})`,
    mappings: [{ type: dashboard.MappingType.ValueToText, options: Object.fromEntries(GROWTH.map((text, value) => [value, { text }])) }],
    shows:
      'Whether threads above core start before tasks queue (eager), or only once the queue is full. ' +
      'With `auto_size`, why the limit last changed.',
    bad: 'Queue first with a long queue: tasks wait while `max_threads` goes unused.',
    action: 'Set `auto_size` or `eager_growth`, or raise `core_threads`.',
  }),
  stat({
    ...setting, title: 'Queue fill', ...now.queueFill,
    shows: 'Depth as a share of `queue_capacity` on the fullest instance; n/a for an unbounded or zero-length queue.',
    bad: 'Near 100% with threads at max: the rejection policy is next.',
    action: FOLLOW_DIAGNOSIS,
  }),
  chart({
    title: 'Threads suggested and allowed', width: 12, unit: 'short',
    shows: 'Busy threads, `max_threads` or the limit that `auto_size` has chosen, and what the diagnosis suggested at the times when more would have helped.',
    bad: 'Any suggestion. No queue is long enough to make up for too few threads.',
    action: 'Raise `max_threads` to the suggestion, add instances, or make tasks quicker.',
    lines: [
      { legend: 'suggested', expr: `sum(${s.suggestedMaxThreads} or ${s.limit}) and count${s.suggestedMaxThreads}`, color: 'orange' },
      { legend: 'busy', expr: total('executor_busy_threads'), color: 'green' },
      { legend: 'allowed', expr: `sum${s.limit}`, color: 'red', guide: true },
    ],
  }),
  chart({
    title: 'Thread starts', width: 12, unit: 'ops',
    shows: 'Threads started, threads that could not be, and failed tries to make a worker\'s state.',
    bad: 'Any failure, or steady starts under steady load.',
    action: 'For failures, check the limits on processes and memory, or for state the log. For churn, raise `keep_alive` or `core_threads`.',
    lines: [
      { legend: 'started', expr: `sum(${s.rate('executor_started_threads_total')})`, color: 'blue' },
      { legend: 'failed', expr: `sum(${s.rate('executor_spawn_failures_total')})`, color: 'red' },
      { legend: 'state failed', expr: `sum(${s.rate('executor_worker_state_failures_total')})`, color: 'orange' },
    ],
  }),
];

const unfinished = `${s.get('executor_queued_tasks')} + ${s.get('executor_active_threads')}`;
const lifecycle = [
  chart({
    title: 'Instances by state', width: 8, unit: 'short', whole: true, stacked: true,
    shows: 'How many instances of the pool are running, paused or shutting down.',
    bad: 'Paused for longer than intended, or stopping for long: its tasks ignore the request to stop.',
    action: 'Call `resume`. Have long tasks check `is_cancelled`.',
    lines: ([['running', 'green'], ['paused', 'blue'], ['draining', 'yellow'], ['stopping', 'red']] as const).map(
      ([state, color]) => ({ legend: state, expr: `sum(${s.get('executor_state', `state="${state}"`)})`, color }),
    ),
  }),
  chart({
    title: 'Drain in progress', width: 8, unit: 'short', whole: true, empty: 'No drain seen',
    shows: 'Tasks queued or running on each instance that is shutting down.',
    bad: 'A line that will not reach 0 within `await_termination_timeout`.',
    action: "Raise `await_termination_timeout` and the platform's grace period, or lower `queue_capacity`.",
    lines: [{ legend: '{{instance}}', expr: `sum by (instance) (${unfinished} and ${s.inState('draining|stopping')})` }],
  }),
  chart({
    title: 'Left at shutdown', width: 8, unit: 'ops',
    shows: 'Tasks that `close` did not see finish. They show only if the process is scraped once more before it exits.',
    bad: 'Any.',
    action: 'The shutdown report in the log names them. Raise `await_termination_timeout`, and keep `wait_for_tasks` on.',
    lines: [
      { legend: 'never started', expr: `sum(${s.dropped('reason="shutdown"')})`, color: 'purple' },
      { legend: 'still running', expr: `sum(${s.rate('executor_abandoned_tasks_total')})`, color: 'red' },
    ],
  }),
];

/** Marks each step in which the counter rose. */
function annotation(name: string, color: string, counter: string) {
  return new dashboard.AnnotationQueryBuilder()
    .name(name)
    .datasource(DATASOURCE)
    .enable(true)
    .iconColor(color)
    .expr(`${counter} > ${counter} offset $__interval`)
    .step('15s')
    .titleFormat(name)
    .textFormat('{{name}} on {{instance}}');
}

export const pool = page(POOL_UID, 'crewpool / Pool', 'One pool in detail, with sizing advice.')
  .withVariable(variable('pool', 'name', chosenInstances.get(ONLY_CREWPOOL)))
  .withVariable(multiVariable('task', s.get('executor_run_seconds_count')).allValue('.*'))
  .annotation(annotation('Reconfigured', 'blue', s.get('executor_reconfigurations_total')))
  .annotation(annotation('Reload failed', 'red', s.get('executor_config_reloads_total', 'result="failure"')));

[...summary, ...capacity, ...outcomes].forEach((panel) => pool.withPanel(panel));
for (const [title, panels] of Object.entries({ 'Where the time goes': time, Sizing: sizing, Latency: timings, Backlog: backlog, Scheduling: scheduling, Lifecycle: lifecycle })) {
  pool.withRow(new dashboard.RowBuilder(title));
  panels.forEach((panel) => pool.withPanel(panel));
}
