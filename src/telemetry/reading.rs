//! The series of one pool name. Pools that share a name, at once or in turn, share its series.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;

use super::catalogue::METRICS;
use super::metric::{Label, Merge, Metric, Source};
use crate::stats::{Histogram, PoolState, Snapshot};
use crate::task::{MAX_TASK_NAMES, OTHER_TASKS, UNNAMED_TASKS};

/// Tells a series from the others of its pool name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SeriesId {
    /// An index into [`METRICS`].
    pub metric: usize,
    labels: SmallVec<[Label; 2]>,
    task: Option<Arc<str>>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Value {
    Counter(u64),
    Gauge(f64),
    Histogram(Box<Histogram>),
}

type Values = BTreeMap<SeriesId, Value>;

/// Every series of one name, at one time.
pub(super) struct Reading {
    /// Counts only rise between readings that have the same id.
    pub id: u64,
    /// All its pools have terminated.
    pub is_closed: bool,
    name: Arc<str>,
    values: Values,
}

#[derive(Clone, Copy)]
pub(crate) struct Series<'a> {
    pool: &'a str,
    pub(super) id: &'a SeriesId,
    pub value: &'a Value,
}

impl Reading {
    pub fn series(&self) -> impl Iterator<Item = Series<'_>> {
        self.values.iter().map(|(id, value)| Series { pool: &self.name, id, value })
    }
}

impl<'a> Series<'a> {
    pub fn metric(self) -> &'static Metric {
        &METRICS[self.id.metric]
    }

    pub fn labels(self) -> impl Iterator<Item = (&'static str, &'a str)> {
        let task = self.id.task.as_deref().map(|task| ("task", task));
        [("name", self.pool)].into_iter().chain(self.id.labels.iter().copied()).chain(task)
    }
}

/// What a name remembers between readings.
pub(super) struct Totals {
    id: u64,
    name: Arc<str>,
    /// The task names that have series. All the name's pools share one cap.
    tasks: BTreeSet<Arc<str>>,
    /// The counters and histograms of the pools that are gone.
    retired: Values,
    last_retired: Option<Snapshot>,
}

impl Totals {
    pub fn new(id: u64, name: Arc<str>) -> Self {
        Self { id, name, tasks: BTreeSet::new(), retired: Values::new(), last_retired: None }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Keeps the counts of a pool that is gone.
    pub fn retire(&mut self, pool: Snapshot) {
        add_counts(&mut self.retired, &mut self.tasks, &pool);
        self.last_retired = Some(Snapshot { tasks: Vec::new(), ..pool });
    }

    pub fn read(&mut self, pools: &[Snapshot]) -> Reading {
        let mut values = self.retired.clone();
        pools.iter().for_each(|pool| add_counts(&mut values, &mut self.tasks, pool));

        let is_live = |pool: &&Snapshot| pool.stats.state != PoolState::Terminated;
        let live = Vec::from_iter(pools.iter().filter(is_live));
        let all_threads = live.iter().map(|pool| pool.stats.limit).sum();
        live.iter().for_each(|pool| add_gauges(&mut values, pool, all_threads));
        if let ([], Some(last)) = (&*live, self.last_retired.iter().chain(pools).next_back()) {
            add_gauges(&mut values, last, last.stats.limit);
        }
        Reading { id: self.id, is_closed: live.is_empty(), name: self.name.clone(), values }
    }
}

fn add_counts(values: &mut Values, tasks: &mut BTreeSet<Arc<str>>, pool: &Snapshot) {
    let by_task = pool.tasks.iter();
    let by_task = Vec::from_iter(by_task.map(|(task, counts)| (task_label(tasks, task), counts)));

    for (metric, Metric { source, .. }) in METRICS.iter().enumerate() {
        let mut add = |labels: &[Label], task: Option<&Arc<str>>, value| {
            let id = SeriesId { metric, labels: labels.into(), task: task.cloned() };
            merge(values, id, value, Merge::Sum);
        };
        match source {
            Source::Gauge(..) | Source::Diagnosis(..) => {}
            // It is here so that a task keeps its series, at zero, once its pool is gone.
            Source::TaskTime(read) => {
                for ((own_name, _), (task, _)) in pool.tasks.iter().zip(&by_task) {
                    let found = pool.diagnosis.time_by_task.iter().find(|(it, _)| it == own_name);
                    let time = found.map(|(_, time)| *time).unwrap_or_default();
                    read(&pool.diagnosis, &time, &mut |labels, threads| {
                        add(labels, Some(task), Value::Gauge(threads))
                    });
                }
            }
            Source::Counter(read) => {
                read(&pool.stats, &mut |labels, count| add(labels, None, Value::Counter(count)));
            }
            Source::TaskCounter(read) => by_task.iter().for_each(|(task, counts)| {
                read(&counts.setbacks, &mut |labels, n| add(labels, Some(task), Value::Counter(n)));
            }),
            Source::TaskTotal(read) => by_task.iter().for_each(|(task, counts)| {
                add(&[], Some(task), Value::Counter(read(&counts.timings)));
            }),
            Source::Histogram(read) => by_task.iter().for_each(|(task, counts)| {
                add(&[], Some(task), Value::Histogram(read(&counts.timings).clone().into()));
            }),
        }
    }
}

fn task_label(tasks: &mut BTreeSet<Arc<str>>, task: &Arc<str>) -> Arc<str> {
    if ![UNNAMED_TASKS, OTHER_TASKS].contains(&&**task) && !tasks.contains(task) {
        if tasks.len() == MAX_TASK_NAMES {
            return OTHER_TASKS.into();
        }
        tasks.insert(task.clone());
    }
    task.clone()
}

fn add_gauges(values: &mut Values, pool: &Snapshot, all_threads: usize) {
    let Snapshot { stats, diagnosis, .. } = pool;
    for (metric, Metric { source, .. }) in METRICS.iter().enumerate() {
        let mut add = |rule, labels: &[Label], value| {
            let value = match rule {
                Merge::Size => value,
                _ if stats.state == PoolState::Terminated => 0.0,
                Merge::Share => value * stats.limit as f64 / all_threads as f64,
                Merge::Sum | Merge::Max => value,
            };
            let id = SeriesId { metric, labels: labels.into(), task: None };
            merge(values, id, Value::Gauge(value), rule);
        };
        match *source {
            Source::Gauge(rule, read) => read(stats, &mut |labels, it| add(rule, labels, it)),
            Source::Diagnosis(rule, read) => {
                read(diagnosis, &mut |labels, it| add(rule, labels, it))
            }
            _ => {}
        }
    }
}

fn merge(values: &mut Values, id: SeriesId, value: Value, rule: Merge) {
    match values.entry(id) {
        Entry::Vacant(entry) => _ = entry.insert(value),
        Entry::Occupied(entry) => match (entry.into_mut(), value) {
            (Value::Counter(total), Value::Counter(count)) => *total += count,
            (Value::Histogram(total), Value::Histogram(more)) => total.add(&more),
            (Value::Gauge(max), Value::Gauge(value)) if rule == Merge::Max => *max = max.max(value),
            (Value::Gauge(total), Value::Gauge(value)) => *total += value,
            _ => unreachable!("a metric has one kind of value"),
        },
    }
}
