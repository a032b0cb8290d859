// Every pool on every instance, worst first.

import { ScaleDistribution, ScaleDistributionConfigBuilder, VisibilityMode } from '@grafana/grafana-foundation-sdk/common';
import { advice, chosenInstances as s, headlines, page, POOL_UID } from './page.ts';
import { chart, table } from './panels.ts';
import { STATUS_HELP } from './status.ts';

const cell = (variable: string, heading: string) => `var-${variable}=\${__data.fields.${heading}:percentencode}`;

function worstFirst(title: string, shows: string, keys: Record<string, string>) {
  const now = headlines(s, Object.keys(keys).join(', '));
  const instance = keys.instance ? cell('instance', keys.instance) : '${instance:queryparam}';
  const choices = ['${datasource:queryparam}', cell('job', 'Job'), instance, cell('pool', 'Pool'), '${__url_time_range}'];
  return table({
    title,
    shows: `${shows} Queue fill is n/a for an unbounded or zero-length queue.`,
    bad: STATUS_HELP,
    action: "Click the pool's name for its detail.",
    unit: 'short',
    width: 24,
    height: 10,
    keys,
    link: { heading: 'Pool', title: 'Open this pool', url: `/d/${POOL_UID}?${choices.join('&')}` },
    columns: [
      { heading: 'Status', ...now.status, width: 280 },
      { heading: 'Diagnosis', ...now.diagnosis, width: 300 },
      { heading: 'Utilisation', ...now.utilisation },
      { heading: 'Queue fill', ...now.queueFill },
      // The instance's own column takes this one's room.
      ...(keys.instance ? [] : [{ heading: 'Queued', ...now.queued }]),
      { heading: 'p99 wait', ...now.wait },
      { heading: 'Throughput', ...now.throughput },
      { heading: 'Work lost', ...now.lost },
      { heading: 'Stuck tasks', ...now.stuck },
    ],
  });
}

const pools = headlines(s, 'job, name');

function trend(title: string, value: 'utilisation' | 'wait' | 'lost', filter = '') {
  const lines = [{ expr: pools[value].expr + filter, legend: '{{name}} ({{job}})' }];
  return chart({ title, ...advice[value], ...pools[value], width: 8, height: 9, lines });
}

/** One pool that waits for minutes would flatten those that wait for milliseconds. */
const logarithmic = new ScaleDistributionConfigBuilder().type(ScaleDistribution.Log).log(10);

export const overview = page('crewpool-overview', 'crewpool / Overview', 'Every pool on every instance, worst first.')
  .withPanel(
    worstFirst('Pools, worst first', 'Each pool now, over all its instances. Queue fill is that of the fullest.', {
      name: 'Pool',
      job: 'Job',
    }),
  )
  .withPanel(trend('Utilisation', 'utilisation'))
  .withPanel(trend('p99 wait', 'wait').scaleDistribution(logarithmic))
  .withPanel(trend('Work lost', 'lost', ' > 0').noValue('No work lost').showPoints(VisibilityMode.Auto))
  .withPanel(
    worstFirst('Instances, worst first', 'Each pool on each instance, to tell one bad instance from a general fault.', {
      name: 'Pool',
      job: 'Job',
      instance: 'Instance',
    }),
  );
