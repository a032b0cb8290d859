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

const ALERTS: Record<string, Alert> = {
  CrewpoolSaturated: {
    expr: s.saturated,
    for: '10m',
    severity: 'warning',
    summary: 'A thread pool has no room to spare.',
    detail: 'has been busy or full for 10 minutes. Add instances, or raise max_threads if the pool has reached it.',
  },
  CrewpoolWorkLost: {
    expr: `${s.shed} > 0`,
    severity: 'warning',
    summary: 'A thread pool is losing tasks.',
    detail: 'lost {{ printf "%.3g" $value }} tasks a second over the last 5 minutes.',
  },
  CrewpoolCallersGiveUp: {
    expr: s.givenUp,
    for: '10m',
    severity: 'warning',
    summary: 'Callers cancel many of their tasks.',
    detail: 'has {{ printf "%.3g" $value }} tasks a second cancelled. Callers probably time out.',
  },
  CrewpoolSlowQueue: {
    expr: s.slowQueue,
    for: '10m',
    severity: 'warning',
    summary: 'Tasks wait too long to start.',
    detail: `keeps tasks waiting for {{ humanizeDuration $value }}, against a limit of ${limits.slowWaitSeconds}s.`,
  },
  CrewpoolStalled: {
    expr: s.over('2m').stalled,
    for: '1m',
    severity: 'critical',
    summary: 'A thread pool has work waiting and finishes none.',
    detail: 'has finished nothing for 3 minutes. Its status page shows what holds the threads.',
  },
  CrewpoolStuckTask: {
    expr: s.stuck,
    for: '1m',
    severity: 'warning',
    summary: 'A task has run past stuck_task_threshold.',
    detail: 'has stuck tasks: {{ $value }}. The log names the line that submitted each.',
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
