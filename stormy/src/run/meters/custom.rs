//! The counters and gauges that components register.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crossbeam_utils::CachePadded;
use serde::Serialize;

use crate::error::Result;
use crate::run::context::Context;

/// Labels made from data would otherwise grow without bound.
const MOST_SERIES: usize = 100_000;

type Slot = Arc<CachePadded<AtomicU64>>;

/// A number that only goes up, made by [`Metric::counter`]. The default one is shown nowhere.
///
/// Adding is a plain load and store, cheap enough for every tuple. So a counter is not `Sync`: another
/// thread registers its own, under the same name.
#[derive(Debug, Default)]
pub struct Counter(Slot, PhantomData<Cell<()>>);

impl Counter {
    /// Adds to the count.
    #[inline]
    pub fn add(&self, amount: u64) {
        let count = self.0.load(Relaxed).wrapping_add(amount);
        self.0.store(count, Relaxed);
    }
}

/// A number that goes up and down, made by [`Metric::gauge`]. The default one is shown nowhere.
///
/// It is shown until its last clone is dropped.
#[derive(Clone, Debug, Default)]
pub struct Gauge(Slot);

impl Gauge {
    /// Replaces the value.
    #[inline]
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

/// A counter or gauge that is being described. See [`Context::metric`].
#[derive(Debug)]
#[must_use = "finish it with `counter` or `gauge`"]
pub struct Metric<'a> {
    context: &'a Context,
    name: String,
    help: String,
    series: Series,
}

impl<'a> Metric<'a> {
    pub(crate) fn new(context: &'a Context, name: &str) -> Self {
        Self {
            context,
            name: name.to_owned(),
            help: String::new(),
            series: Series {
                component: context.component(),
                task: Some(context.task_index()),
                labels: BTreeMap::new(),
            },
        }
    }

    /// Says what it measures.
    pub fn help(mut self, text: &str) -> Self {
        self.help = text.to_owned();
        self
    }

    /// Adds a label, beside `component` and `task`.
    pub fn label(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.series.labels.insert(name.into(), value.to_string());
        self
    }

    /// Leaves the `task` label out, for something that the component's tasks share.
    pub fn component_wide(mut self) -> Self {
        self.series.task = None;
        self
    }

    /// Registers it as a counter. Counters with one name and the same labels add up.
    pub fn counter(self) -> Result<Counter> {
        Ok(Counter(self.register(Kind::Counter)?, PhantomData))
    }

    /// Registers it as a gauge. Gauges with one name and the same labels are one gauge.
    pub fn gauge(self) -> Result<Gauge> {
        self.register(Kind::Gauge).map(Gauge)
    }

    fn register(self, kind: Kind) -> Result<Slot> {
        let (name, registry) = (self.name.clone(), &self.context.run.custom_metrics);
        let slot = self
            .check(kind)
            .and_then(|()| registry.lock().add(self, kind));
        Ok(slot.map_err(|cause| format!("cannot register the metric `{name}`: {cause}"))?)
    }

    fn check(&self, kind: Kind) -> Result<(), String> {
        let labels = self.series.labels.keys();
        let is_name = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphabetic())
                && (name.chars()).all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        if let Some(name) = labels.clone().chain([&self.name]).find(|it| !is_name(it)) {
            Err(format!(
                "`{name}` must be a letter followed by letters, digits and underscores"
            ))
        } else if let Some(name) = labels
            .clone()
            .find(|it| ["component", "task"].contains(&&it[..]))
        {
            Err(format!("stormy sets the label `{name}` itself"))
        } else if self.name.starts_with("stormy_") {
            Err("names that start with `stormy_` are stormy's own".into())
        } else if kind == Kind::Gauge && self.name.ends_with("_total") {
            Err("only a counter's name can end in `_total`".into())
        } else {
            Ok(())
        }
    }
}

/// Whether a metric counts or measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// See [`Counter`].
    Counter,
    /// See [`Gauge`].
    Gauge,
}

/// The value of a component's own counter or gauge.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reading {
    /// Its name. A counter's has no `_total` at the end.
    pub name: String,
    /// What it measures.
    pub help: String,
    /// Which of the two it is.
    pub kind: Kind,
    /// The component that registered it.
    pub component: &'static str,
    /// The task that did, unless it is [component-wide](Metric::component_wide).
    pub task: Option<usize>,
    /// Its other labels.
    pub labels: BTreeMap<String, String>,
    /// Its value.
    pub value: f64,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Series {
    component: &'static str,
    task: Option<usize>,
    labels: BTreeMap<String, String>,
}

/// All the series of one name. A counter has a slot per writer.
struct Family {
    kind: Kind,
    help: String,
    series: BTreeMap<Series, Vec<Slot>>,
}

#[derive(Default)]
struct Families(BTreeMap<String, Family>);

impl Families {
    fn add(&mut self, metric: Metric<'_>, kind: Kind) -> Result<Slot, String> {
        if self.is_full() {
            self.drop_unused_gauges();
        }
        let is_full = self.is_full();
        let name = metric.name.trim_end_matches("_total");
        let family = self.0.entry(name.to_owned()).or_insert_with(|| Family {
            kind,
            help: metric.help,
            series: BTreeMap::new(),
        });
        if family.kind != kind {
            return Err("a counter and a gauge cannot share a name".into());
        }
        if is_full && !family.series.contains_key(&metric.series) {
            return Err(format!(
                "the run already has {MOST_SERIES} combinations of names and labels"
            ));
        }
        let slots = family.series.entry(metric.series).or_default();
        // `get_mut` succeeds on a slot that its writer has dropped, and sees that writer's last store.
        let is_free = |slot: &mut Slot| kind == Kind::Gauge || Arc::get_mut(slot).is_some();
        let at = slots.iter_mut().position(is_free).unwrap_or_else(|| {
            slots.push(Slot::default());
            slots.len() - 1
        });
        Ok(Arc::clone(&slots[at]))
    }

    fn is_full(&self) -> bool {
        self.0.values().map(|it| it.series.len()).sum::<usize>() >= MOST_SERIES
    }

    fn drop_unused_gauges(&mut self) {
        for family in self.0.values_mut().filter(|it| it.kind == Kind::Gauge) {
            (family.series).retain(|_, slots| Arc::strong_count(&slots[0]) > 1);
        }
    }
}

#[derive(Default)]
pub(crate) struct Registry(Mutex<Families>);

impl Registry {
    fn lock(&self) -> MutexGuard<'_, Families> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// In the order of their names.
    pub fn read(&self) -> Vec<Reading> {
        let mut families = self.lock();
        families.drop_unused_gauges();
        let readings = families.0.iter().flat_map(|(name, family)| {
            family.series.iter().map(|(series, slots)| Reading {
                name: name.clone(),
                help: family.help.clone(),
                kind: family.kind,
                component: series.component,
                task: series.task,
                labels: series.labels.clone(),
                value: match family.kind {
                    Kind::Counter => slots.iter().map(|slot| slot.load(Relaxed) as f64).sum(),
                    Kind::Gauge => f64::from_bits(slots[0].load(Relaxed)),
                },
            })
        });
        readings.collect()
    }
}
