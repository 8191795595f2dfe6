//! Pairs go through an async bolt.

use stormy::prelude::*;
use workloads::jobs::Job;
use workloads::jobs::numbers::pair;
use workloads::jobs::service::Service;

use crate::common::{PairTotal, Pairs, Tallies, run};

#[bolt(async, input(key: u64, value: u64), output(key: u64, value: u64))]
struct LookUp(&'static Job, Service);

impl AsyncBolt for LookUp {
    async fn prepare(&mut self, _: &Context) -> Result<()> {
        self.1 = Service::start(self.0.name).ok_or("the job has no service")?;
        Ok(())
    }

    async fn execute(&self, input: Input<'_, Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(self.1.look_up(input.key, input.value).await);
        Ok(())
    }
}

pub fn look_up(job: &'static Job, tallies: &Tallies) -> Result<()> {
    run! {
        tallies <- [total];
        spout pairs[job.tasks] = Pairs::new(job, pair);
        bolt look_up[job.tasks] = LookUp(job, Service::Ready);
        bolt total[job.tasks] = PairTotal::default();
        pairs -> shuffle -> look_up -> shuffle -> total;
    }
}
