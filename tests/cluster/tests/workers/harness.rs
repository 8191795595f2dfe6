//! An engine for tests: threads for workers, and letterboxes for a network.

use std::sync::{Arc, OnceLock};

use stormy::remote::{Letterbox, Network, Post, Worker, vet};
use stormy::{Report, RunError, Topology};

pub struct Cluster {
    pub seed: u64,
    pub workers: usize,
    /// The share of frames that are lost, and of those that come twice.
    pub loss: f64,
}

struct Wires {
    letterboxes: Arc<[OnceLock<Letterbox>]>,
    random: fastrand::Rng,
    loss: f64,
}

impl Network for Wires {
    fn send(&mut self, to: u32, frame: &[u8]) -> std::io::Result<()> {
        let copies = usize::from(self.random.f64() >= self.loss)
            + usize::from(self.random.f64() < self.loss);
        for letterbox in self.letterboxes[to as usize]
            .get()
            .iter()
            .cycle()
            .take(copies)
        {
            letterbox.deliver(frame.to_vec());
        }
        Ok(())
    }
}

impl Cluster {
    /// Deals the tasks out in turn, bolts first, and gives each worker's outcome.
    pub fn run(
        &self,
        build: impl Fn() -> Topology<'static, 'static> + Sync,
    ) -> Vec<Result<Report, RunError>> {
        let (vetted, mut random) = (vet(build()).unwrap(), fastrand::Rng::with_seed(self.seed));
        let components = build().outline().unwrap().components;
        let mut tasks = Vec::from_iter(
            components
                .iter()
                .flat_map(|it| (0..it.tasks).map(move |task| (it, task))),
        );
        random.shuffle(&mut tasks);
        tasks.sort_by_key(|(component, _)| component.is_spout);
        let letterboxes: Arc<[_]> = (0..self.workers).map(|_| OnceLock::new()).collect();
        // The leader waits only for workers that have a bolt, so it takes its turn last.
        let leader = self.workers as u32 - 1;
        std::thread::scope(|scope| {
            let start = |address: usize| {
                let own = tasks.iter().skip(address).step_by(self.workers);
                let tasks = own
                    .map(|(component, task)| (component.name.into(), *task))
                    .collect();
                let post = Post {
                    address: address as u32,
                    leader,
                    tasks,
                    vetted: vetted.clone(),
                };
                let wires = Wires {
                    letterboxes: Arc::clone(&letterboxes),
                    random: random.fork(),
                    loss: self.loss,
                };
                let (build, letterboxes) = (&build, &letterboxes);
                scope.spawn(move || {
                    let (worker, letterbox) = Worker::new(build(), post, wires);
                    letterboxes[address].get_or_init(|| letterbox);
                    worker.run()
                })
            };
            let workers = Vec::from_iter((0..self.workers).map(start));
            workers
                .into_iter()
                .map(|worker| worker.join().unwrap())
                .collect()
        })
    }
}
