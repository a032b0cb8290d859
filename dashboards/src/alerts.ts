// The alert rules. Each has a section of its name in docs/runbooks.md.

import { limits } from './limits.ts';
import { anyOf, perPool, Signals } from './signals.ts';

const s = new Signals([], '5m');
/** For rare events: how long the alert stays up after one. */
const lately = s.over('15m');

interface Alert {
  expr: string;
  for?: string;
  severity: 'warning' | 'critical';
  summary: string;
  /** Follows "Pool mail on host:9464". */
  detail: string;
}

/** Not a label, since a change of cause would then start the alert's wait again. */
const DIAGNOSIS =
  '{{ with printf "executor_diagnosis{name=%q, job=%q, instance=%q} == 1" $labels.name $labels.job $labels.instance | query }}' +
  ' Its diagnosis is {{ . | first | label "cause" }}.{{ end }}';

const ALERTS: Record<string, Alert> = {
  // Stuck tasks, failed spawns and pauses have alerts of their own.
  CrewpoolHeldUp: {
    expr: `avg_over_time(${s.get('executor_diagnosis', 'cause!~"healthy|stuck|spawn_failing|paused"')}[${s.window}]) > 0.5`,
    for: '10m',
    severity: 'warning',
    summary: 'A thread pool has found what holds its tasks up.',
    detail: 'has been {{ $labels.cause }} for 10 minutes. Its status page and log give the evidence and the next step.',
  },
  CrewpoolSaturated: {
    expr: s.saturated,
    for: '10m',
    severity: 'warning',
    summary: 'A thread pool has no room to spare.',
    detail: `has been busy or full for 10 minutes.${DIAGNOSIS}`,
  },
  CrewpoolWorkLost: {
    expr: `${s.shed} > 0`,
    severity: 'warning',
    summary: 'A thread pool is losing tasks.',
    detail: `lost {{ printf "%.3g" $value }} tasks a second over the last 5 minutes.${DIAGNOSIS}`,
  },
  CrewpoolCallersGiveUp: {
    expr: s.givenUp,
    for: '10m',
    severity: 'warning',
    summary: 'Callers cancel many of their tasks.',
    detail: `has {{ printf "%.3g" $value }} tasks a second cancelled. Callers probably time out.${DIAGNOSIS}`,
  },
  CrewpoolSlowQueue: {
    expr: s.slowQueue,
    for: '10m',
    severity: 'warning',
    summary: 'Tasks wait too long to start.',
    detail: `keeps tasks waiting for {{ humanizeDuration $value }}, against a limit of ${limits.slowWaitSeconds}s.${DIAGNOSIS}`,
  },
  CrewpoolStalled: {
    expr: s.over('2m').stalled,
    for: '1m',
    severity: 'critical',
    summary: 'A thread pool has work waiting and finishes none.',
    detail: `has finished nothing for 3 minutes. Its status page shows what holds the threads.${DIAGNOSIS}`,
  },
  CrewpoolStuckTask: {
    expr: s.stuck,
    for: '1m',
    severity: 'warning',
    summary: 'A task has run past stuck_task_threshold.',
    detail: 'has stuck tasks: {{ $value }}. The log names the line that submitted each, and what it waits on.',
  },
  CrewpoolTasksFailing: {
    expr: s.failing,
    for: '10m',
    severity: 'warning',
    summary: 'Tasks panic or report errors.',
    detail: 'sees {{ humanizePercentage $value }} of its tasks fail.',
  },
  CrewpoolSpawnFailures: {
    expr: lately.spawnFailing,
    severity: 'critical',
    summary: 'A thread pool cannot start threads.',
    detail: 'failed to start a thread. Check the limits on processes and memory.',
  },
  CrewpoolReloadFailed: {
    expr: perPool(lately.rose('executor_config_reloads_total', 'result="failure"')),
    severity: 'warning',
    summary: 'A configuration file was refused.',
    detail: 'kept its old settings. Fix the file before the next restart, which would fail.',
  },
  CrewpoolAbandonedAtShutdown: {
    expr: anyOf(
      lately.rose('executor_abandoned_tasks_total'),
      perPool(lately.rose('executor_dropped_tasks_total', 'reason="shutdown"')),
    ),
    severity: 'warning',
    summary: 'A thread pool shut down with tasks unfinished.',
    detail: 'left tasks unfinished. The shutdown report in the log names them.',
  },
  CrewpoolOverdueTasks: {
    expr: `${s.get('executor_overdue_tasks')} > 0`,
    for: '10m',
    severity: 'warning',
    summary: 'Delayed tasks are due and find no room.',
    detail: 'has had overdue tasks for 10 minutes: {{ $value }}. They start late.',
  },
  CrewpoolScheduleFailing: {
    expr: s.failingSchedules,
    for: '10m',
    severity: 'warning',
    summary: 'A periodic task has stopped succeeding.',
    detail: 'has had failing schedules for 10 minutes: {{ $value }}. Its status page names them.',
  },
  CrewpoolManyRetries: {
    expr: `${perPool(s.rate('executor_task_retries_total'))} / (${s.completed} > 0) > ${limits.retriedShare}`,
    for: '10m',
    severity: 'warning',
    summary: 'Many attempts fail and are tried again.',
    detail: 'retries {{ humanizePercentage $value }} of the tasks that it runs.',
  },
  // The other alerts excuse a paused pool, so a forgotten one needs its own.
  CrewpoolLeftPaused: {
    expr: `${s.get('executor_queued_tasks')} > 0 and ${s.inState('paused')}`,
    for: '15m',
    severity: 'warning',
    summary: 'A paused thread pool has tasks waiting.',
    detail: 'has been paused for 15 minutes with tasks queued: {{ $value }}.',
  },
};

export const ruleGroups = [
  {
    name: 'crewpool',
    rules: Object.entries(ALERTS).map(([alert, { severity, summary, detail, ...condition }]) => ({
      alert,
      ...condition,
      labels: { severity },
      annotations: {
        summary,
        description: `Pool {{ $labels.name }} on {{ $labels.instance }} ${detail}`,
        runbook: `docs/runbooks.md#${alert.toLowerCase()}`,
      },
    })),
  },
];
