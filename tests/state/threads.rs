//! Checkpoints of real runs, in a real directory.

use std::path::Path;

use stormy::checkpoint::{Checkpointed, Restored, Role, Store};
use stormy::prelude::*;
use stormy::{Control, Ending, Topology};

use crate::support::*;

/// Cancels the run, as a crash would end it, in the middle of its `n`th checkpoint.
#[bolt(input(word: str), checkpoint)]
struct Fuse(u32, Option<Control>);

impl Bolt for Fuse {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.1 = Some(context.control());
        Ok(())
    }

    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

impl Checkpointed for Fuse {
    type Snapshot = ();

    fn role(&self) -> Role {
        Role::Stateless
    }

    fn restore(&mut self, _: Restored<()>) -> Result<()> {
        Ok(())
    }

    fn snapshot(&mut self) -> Result<()> {
        self.0 = self.0.saturating_sub(1);
        self.1
            .iter()
            .filter(|_| self.0 == 0)
            .for_each(Control::cancel);
        Ok(())
    }
}

#[test]
fn counts_are_exact_after_runs_that_were_cut_off_in_mid_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let (words, counts, mut random) = (
        words(3, 300_000, 20_000),
        Published::new(),
        fastrand::Rng::with_seed(3),
    );
    let (input, state) = (folder.path().join("words"), folder.path().join("state"));
    std::fs::write(&input, words.join("\n")).unwrap();
    loop {
        let topology = topology! {
            spout lines[random.usize(1..=3)] = Lines::new([&input]);
            bolt count[random.usize(1..=3)] = Count;
            bolt fuse = Fuse(random.u32(2..6), None);
            bolt keep = counts.sink();
            lines -> select(line as word) -> fields(word) -> [count, fuse];
            count -> global -> keep;
        };
        if topology
            .state_dir(&state)
            .checkpoint_interval(ms(5))
            .run()
            .unwrap()
            .ending
            == Ending::Finished
        {
            break;
        }
    }
    assert_eq!(counts.sorted(), tally(words));
}

fn endless(state: &Path) -> Topology<'static, 'static> {
    let topology = topology! {
        spout words = Iter::rows(std::iter::repeat(Word { word: "rain".into() }));
        bolt count = Count;
        words -> fields(word) -> count;
    };
    topology.state_dir(state)
}

#[test]
fn a_second_copy_cannot_use_the_directory_until_the_first_has_ended() {
    let folder = tempfile::tempdir().unwrap();
    let first = endless(folder.path()).start().unwrap();
    assert_refused(
        endless(folder.path()).start(),
        &["another copy", &folder.path().display().to_string()],
    );
    first.stop();
    assert!(first.join().unwrap().checkpoint.is_some());
    let second = endless(folder.path());
    second.control().stop();
    second.run().unwrap();
}

/// Takes so many files, and is then full.
struct Filling(stormy::testing::MemoryStore, u32);

impl std::fmt::Display for Filling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the small disk")
    }
}

impl Store for Filling {
    fn open(&mut self, control: &Control) -> Result<()> {
        self.0.open(control)
    }

    fn list(&mut self) -> Result<Vec<String>> {
        self.0.list()
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        self.0.read(name)
    }

    fn write(&mut self, name: &str, pieces: &[&[u8]]) -> Result<()> {
        self.1 = self.1.checked_sub(1).ok_or("no space left")?;
        self.0.write(name, pieces)
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        self.0.remove(name)
    }
}

#[test]
fn a_store_that_fails_ends_the_run() {
    let store = Filling(Default::default(), 3);
    let topology = endless(Path::new("unused"))
        .state_store(store)
        .checkpoint_interval(ms(1));
    assert_refused(
        topology.run(),
        &["cannot write a checkpoint to the small disk: no space left"],
    );
}
