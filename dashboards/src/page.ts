// What both dashboards have: variables, links between them, and the headline values.

import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { diagnosis, diagnosisMappings } from './diagnosis.ts';
import { limits } from './limits.ts';
import { DATASOURCE, type Value } from './panels.ts';
import { type Metric, Signals } from './signals.ts';
import { status, statusMappings } from './status.ts';

export const POOL_UID = 'crewpool-pool';

const everything = new Signals([], '$__rate_interval');
const chosenJobs = everything.where('job=~"$job"');
export const chosenInstances = chosenJobs.where('instance=~"$instance"');

/** Spring services export some of the same metrics, but not this one. */
export const ONLY_CREWPOOL: Metric = 'executor_state';

export function variable(name: string, label: string, series: string) {
  const query = `label_values(${series}, ${label})`;
  return new dashboard.QueryVariableBuilder(name)
    .label(name.charAt(0).toUpperCase() + name.slice(1))
    .datasource(DATASOURCE)
    .query(query)
    .definition(query)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc);
}

export const multiVariable = (name: string, series: string) =>
  variable(name, name, series).multi(true).includeAll(true).current({ text: ['All'], value: ['$__all'] });

export function page(uid: string, title: string, description: string) {
  return (
    new dashboard.DashboardBuilder(title)
      .id(null)
      .uid(uid)
      .description(description)
      .tags(['crewpool'])
      .time({ from: 'now-30m', to: 'now' })
      .refresh('30s')
      .tooltip(dashboard.DashboardCursorSync.Crosshair)
      .link(
        new dashboard.DashboardLinkBuilder('crewpool')
          .type(dashboard.DashboardLinkType.Dashboards)
          .tags(['crewpool'])
          .includeVars(true)
          .keepTime(true),
      )
      .withVariable(new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'))
      // "All" jobs is the list, which keeps Spring's pools out. "All" instances takes in new ones.
      .withVariable(multiVariable('job', everything.get(ONLY_CREWPOOL)))
      .withVariable(multiVariable('instance', chosenJobs.get(ONLY_CREWPOOL)).allValue('.+'))
  );
}

const ANY = 1e-9;

/** The values that sum up a pool, grouped by the labels in `by`. */
export function headlines(s: Signals, by: string) {
  const sum = (series: string) => `sum by (${by}) (${series})`;
  return {
    status: { expr: status(s, by), unit: 'short', mappings: statusMappings },
    diagnosis: { expr: diagnosis(s, by), unit: 'short', empty: 'n/a', mappings: diagnosisMappings },
    utilisation: {
      expr: s.utilisation(by),
      unit: 'percentunit',
      decimals: 0,
      empty: 'n/a',
      levels: [[limits.saturatedUtilisation, 'orange']],
    },
    queueFill: {
      expr: `max by (${by}) (${s.queueFill})`,
      unit: 'percentunit',
      decimals: 0,
      empty: 'n/a',
      levels: [[limits.saturatedUtilisation, 'orange']],
    },
    queued: { expr: sum(s.get('executor_queued_tasks')), unit: 'short' },
    wait: {
      expr: s.percentile(0.99, 'executor_queue_wait_seconds', { by }),
      unit: 's',
      empty: 'none ran',
      levels: [[limits.slowWaitSeconds, 'orange']],
    },
    throughput: { expr: sum(s.completed), unit: 'ops' },
    lost: { expr: sum(s.lost), unit: 'ops', levels: [[ANY, 'red']] },
    stuck: { expr: sum(s.get('executor_stuck_tasks')), unit: 'short', levels: [[ANY, 'orange']] },
  } satisfies Record<string, Value>;
}

export const FOLLOW_DIAGNOSIS = 'Follow the diagnosis. More threads help only if it says so.';

/** Advice that fits the same value on either dashboard. */
export const advice = {
  utilisation: {
    shows: 'Busy threads as a share of `max_threads`, or of the limit that `auto_size` has chosen, over 15 seconds, counting tasks that still run.',
    bad: `Above ${limits.saturatedUtilisation * 100}% for long: the next burst has no thread to go to.`,
    action: FOLLOW_DIAGNOSIS,
  },
  wait: {
    shows: 'How long the slowest 1% of tasks waited to start. With summaries, the worst instance and task.',
    bad: `Above ${limits.slowWaitSeconds} s, or above what callers will wait.`,
    action: FOLLOW_DIAGNOSIS,
  },
  lost: {
    shows:
      'Tasks that were refused, discarded, evicted, expired or handed back at shutdown, each counted once. ' +
      `Cancelled tasks count once they are over ${limits.cancelledShare * 100}% of those accepted, as when callers time out.`,
    bad: 'Anything above 0, unless the pool sheds load on purpose.',
    action: `${FOLLOW_DIAGNOSIS} To slow submitters down instead, set \`rejection_policy\` to \`block\` or \`caller_runs\`.`,
  },
  stuck: {
    shows: 'Tasks still running past `stuck_task_threshold`.',
    bad: 'Any. Each holds a thread that the pool cannot take back.',
    action: 'The log and the status page name the line that submitted it, and what it waits on. Give its blocking call a timeout.',
  },
};
