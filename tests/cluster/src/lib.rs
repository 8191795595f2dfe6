//! One topology with every behaviour, and one check of what it did. Its tasks may be in any process, so
//! they note what they see in files.

mod check;
mod components;

use std::path::Path;
use std::time::Duration;

use stormy::Topology;
use stormy::prelude::*;

pub use self::check::{check, has_finished};
use self::components::*;

/// Leaves its notes in `folder`, with `motto` among them.
pub fn topology(folder: &Path, motto: &str) -> Topology<'static, 'static> {
    let (folder, motto) = (folder.to_owned(), motto.to_owned());
    let notes: &'static Path = Box::leak(folder.into_boxed_path());
    let topology = topology! {
        spout numbers[2] = move Numbers::new(notes);
        bolt shuffled[3] = move Witness::new(notes);
        bolt near[3] = move Witness::new(notes);
        bolt anywhere[3] = move Witness::new(notes);
        bolt by_tens[3] = move Witness::new(notes);
        bolt everywhere[3] = move Witness::new(notes);
        bolt first[3] = move Witness::new(notes);
        bolt two_ways[3] = move Witness::new(notes);
        bolt chosen[3] = move Witness::new(notes);
        bolt aim = Aim;
        bolt aimed[3] = move Witness::new(notes);

        numbers -> shuffle -> [shuffled, aim];
        numbers -> local_or_shuffle -> near;
        numbers -> none -> anywhere;
        numbers -> fields(ten) -> by_tens;
        numbers -> all -> everywhere;
        numbers -> global -> first;
        numbers -> partial_key(ten) -> two_ways;
        numbers -> custom(|tuple, tasks| (tuple.number as usize + 1) % tasks) -> chosen;
        aim -> direct -> aimed;

        spout jobs = Jobs::new(notes);
        bolt relay[2] = Relay;
        bolt flaky[3] = Flaky;
        bolt on_flush[2] = OnFlush::default();
        bolt on_tick[2] = OnTick::default();
        bolt parcels = Note::new(notes);
        bolt trouble = Note::new(notes);

        jobs -> shuffle -> relay -> fields(job) -> flaky -> shuffle -> on_flush -> shuffle -> on_tick;
        flaky.parcels -> shuffle -> parcels;
        flaky.errors -> select(job, error) -> shuffle -> trouble;

        spout times[2] = Times(0);
        bolt windows[3] = Windowed;
        bolt join[2] = Joined;
        bolt sums = Note::new(notes);
        bolt matches = Note::new(notes);

        times -> fields(key) -> [windows, join.left, join.right];
        windows -> global -> sums;
        join -> global -> matches;

        spout flood = Flood::new(notes, motto);
        bolt dam = Dam::new(notes);
        flood -> global -> dam;
    };
    topology
        .without_checkpoints()
        .hold_limit(Duration::from_secs(60))
}
