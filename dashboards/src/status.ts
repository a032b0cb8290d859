// Names what is wrong with a pool and what to change, as a number that sorts worst first.

import { MappingType, type ValueMapping } from '@grafana/grafana-foundation-sdk/dashboard';
import { anyOf, perPool, type Signals } from './signals.ts';

interface Status {
  text: string;
  color: 'red' | 'orange' | 'blue' | 'green' | 'text';
  when: (s: Signals) => string;
}

const happens = (...rates: string[]) => anyOf(...rates.map((rate) => `${perPool(rate)} > 0`));

const overflows = (s: Signals) => happens(s.turnedAway('reason!~"key_limit|shutdown"'), s.dropped('reason="evicted"'));
const expires = (s: Signals) => happens(s.dropped('reason="expired"'));

/** Fewer threads than allowed, because the queue has room: Java's best-known trap. */
const queuesBelowMax = (s: Signals) =>
  `${s.slowQueue} and ${s.highest('executor_pool_size_threads')} - ${s.highest('executor_spare_threads')}` +
  ` < ${s.get('executor_pool_max_threads')}` +
  ` and ${s.get('executor_eager_growth')} == 0`;

const mostlyWaitsForKeys = (s: Signals) =>
  `${s.slowQueue} and ${s.get('executor_key_queued_tasks')} > ${s.get('executor_queued_tasks')} / 2`;

/** The first that holds is shown. */
const STATUSES: Status[] = [
  { text: 'Stalled: find what holds the threads', color: 'red', when: (s) => s.stalled },
  { text: 'Paused and losing work: resume it', color: 'red', when: (s) => `${s.inState('paused')} and ${s.shed} > 0` },
  { text: 'Cannot start threads: check OS limits', color: 'red', when: (s) => s.spawnFailing },
  {
    text: 'Losing work: more threads will not help',
    color: 'red',
    when: (s) => `${anyOf(overflows(s), expires(s))} and ${s.belowMax}`,
  },
  { text: 'Losing work: raise max_threads', color: 'red', when: overflows },
  { text: 'Tasks expire: raise core_threads', color: 'red', when: expires },
  { text: 'Callers give up: shorten the wait', color: 'red', when: (s) => s.givenUp },
  { text: 'Hot key: raise max_queued_per_key', color: 'red', when: (s) => happens(s.turnedAway('reason="key_limit"')) },
  {
    text: 'Lost at shutdown: drain for longer',
    color: 'red',
    when: (s) => happens(s.dropped('reason="shutdown"'), s.rate('executor_abandoned_tasks_total')),
  },
  { text: 'Closed but in use: close it later', color: 'red', when: (s) => happens(s.turnedAway('reason="shutdown"')) },
  { text: 'Stuck task: see the log for its line', color: 'orange', when: (s) => s.stuck },
  {
    text: 'Saturated: more threads will not help',
    color: 'orange',
    when: (s) => `${anyOf(s.saturated, `(${s.slowQueue} unless (${mostlyWaitsForKeys(s)}))`)} and ${s.belowMax}`,
  },
  { text: 'Saturated: raise max_threads', color: 'orange', when: (s) => s.saturated },
  { text: 'Waiting on keys: use finer keys', color: 'orange', when: mostlyWaitsForKeys },
  { text: 'Slow queue: set eager_growth', color: 'orange', when: queuesBelowMax },
  { text: 'Slow queue: raise max_threads', color: 'orange', when: (s) => s.slowQueue },
  { text: 'Tasks fail: see the log', color: 'orange', when: (s) => s.failing },
  { text: 'Paused', color: 'blue', when: (s) => s.inState('paused') },
  { text: 'Draining', color: 'blue', when: (s) => s.inState('draining|stopping') },
  { text: 'OK', color: 'green', when: (s) => s.inState('running') },
  { text: 'Terminated', color: 'text', when: (s) => `${perPool(s.get('executor_state'))} == 0` },
];

const rank = (index: number) => STATUSES.length - index;

/** The worst instance's rank, plus a fraction for utilisation that orders equals. */
export function status(s: Signals, by: string): string {
  const ranked = STATUSES.map(({ when }, index) => `(${when(s)}) * 0 + ${rank(index)}`);
  return `max by (${by}) ((${ranked.join('\nor ')})\n+ ${s.get('executor_utilization_ratio')} / 2)`;
}

export const statusMappings: ValueMapping[] = STATUSES.map(({ text, color }, index) => ({
  type: MappingType.RangeToText,
  options: { from: rank(index), to: rank(index) + 0.5, result: { text, color, index } },
}));

export const STATUS_HELP =
  'Red is losing work or making no progress, orange is slow or at risk, and blue is deliberate. ' +
  'The text names the first thing to try, for the worst instance.';
