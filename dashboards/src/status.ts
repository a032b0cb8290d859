// Names the harm that a pool is doing, as a number that sorts worst first. Why it is slow is in diagnosis.ts.

import { MappingType, type ValueMapping } from '@grafana/grafana-foundation-sdk/dashboard';
import { anyOf, perPool, type Signals } from './signals.ts';

interface Status {
  text: string;
  color: 'red' | 'orange' | 'blue' | 'green' | 'text';
  when: (s: Signals) => string;
}

const happens = (...rates: string[]) => anyOf(...rates.map((rate) => `${perPool(rate)} > 0`));

/** The first that holds is shown. */
const STATUSES: Status[] = [
  { text: 'Stalled: find what holds the threads', color: 'red', when: (s) => s.stalled },
  { text: 'Paused and losing work: resume it', color: 'red', when: (s) => `${s.inState('paused')} and ${s.shed} > 0` },
  { text: 'Cannot start threads: check OS limits', color: 'red', when: (s) => s.spawnFailing },
  { text: 'Workers lack state: see the log', color: 'red', when: (s) => `${s.highest('executor_without_state_threads')} > 0` },
  {
    text: 'Losing work',
    color: 'red',
    when: (s) => happens(s.turnedAway('reason!~"key_limit|delay_limit|shutdown"'), s.dropped('reason="evicted"')),
  },
  { text: 'Tasks expire', color: 'red', when: (s) => happens(s.dropped('reason="expired"')) },
  { text: 'Callers give up: shorten the wait', color: 'red', when: (s) => s.givenUp },
  { text: 'Hot key: raise max_queued_per_key', color: 'red', when: (s) => happens(s.turnedAway('reason="key_limit"')) },
  { text: 'Refusing: raise max_delayed_tasks', color: 'red', when: (s) => happens(s.turnedAway('reason="delay_limit"')) },
  {
    text: 'Lost at shutdown: drain for longer',
    color: 'red',
    when: (s) => happens(s.dropped('reason="shutdown"'), s.rate('executor_abandoned_tasks_total')),
  },
  { text: 'Closed but in use: close it later', color: 'red', when: (s) => happens(s.turnedAway('reason="shutdown"')) },
  { text: 'Stuck task: see the log for its line', color: 'orange', when: (s) => s.stuck },
  { text: 'Saturated', color: 'orange', when: (s) => s.saturated },
  { text: 'Slow queue', color: 'orange', when: (s) => s.slowQueue },
  { text: 'Held up', color: 'orange', when: (s) => `${perPool(s.diagnosed('cause!="healthy"'))} and ${s.inState('running')}` },
  { text: 'Schedule fails: see the status page', color: 'orange', when: (s) => s.failingSchedules },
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
  'The worst instance is shown. For a pool that is slow or full, the diagnosis says what to try.';
