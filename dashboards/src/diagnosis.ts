// Shows the verdict that each pool publishes, as a number that sorts worst first. Nothing is decided here.

import { MappingType, type ValueMapping } from '@grafana/grafana-foundation-sdk/dashboard';
import { perPool, type Signals } from './signals.ts';

interface Verdict {
  cause: string;
  text: string;
  color: 'red' | 'orange' | 'blue' | 'green';
  /** What else must hold for this text. */
  when?: (s: Signals) => string;
}

const VERDICTS: Verdict[] = [
  { cause: 'spawn_failing', text: 'Cannot start threads: check OS limits', color: 'red' },
  { cause: 'no_worker_state', text: 'Workers lack state: see the log', color: 'red' },
  { cause: 'stuck', text: 'Stuck: see what the tasks wait on', color: 'red' },
  { cause: 'contended', text: 'Contended: more threads will not help', color: 'orange' },
  { cause: 'cpu_bound', text: 'CPU-bound: add cores, not threads', color: 'orange' },
  { cause: 'long_tasks', text: 'Long tasks: separate them', color: 'orange' },
  { cause: 'hot_key', text: 'Hot key: use finer keys', color: 'orange' },
  { cause: 'group_limit', text: 'A group is at its limit: slow it down', color: 'orange' },
  { cause: 'too_few_threads', text: 'Too few threads: raise max_threads', color: 'orange', when: (s) => s.suggestedMaxThreads },
  { cause: 'too_few_threads', text: 'Too few threads: auto_size adds more', color: 'orange', when: (s) => s.belowMax },
  { cause: 'too_few_threads', text: 'Too few threads: raise core_threads', color: 'orange' },
  { cause: 'bursts', text: 'Bursts: raise queue_capacity', color: 'orange' },
  { cause: 'unknown', text: 'Tasks queue: cause unknown', color: 'orange' },
  { cause: 'paused', text: 'Paused', color: 'blue' },
  { cause: 'healthy', text: 'Healthy', color: 'green' },
];

const rank = (index: number) => VERDICTS.length - index;

/** The worst instance's rank. */
export function diagnosis(s: Signals, by: string): string {
  const ranked = VERDICTS.map(({ cause, when }, index) => {
    const holds = `${perPool(s.diagnosed(`cause="${cause}"`))} * ${rank(index)}`;
    return when ? `(${holds} and ${when(s)})` : holds;
  });
  return `max by (${by}) (${ranked.join('\nor ')})`;
}

export const diagnosisMappings: ValueMapping[] = VERDICTS.map(({ text, color }, index) => ({
  type: MappingType.RangeToText,
  options: { from: rank(index), to: rank(index) + 0.5, result: { text, color, index } },
}));
