//! An exchange that fills plain vectors, which is faster than timely's general one.

use timely::communication::Push;
use timely::dataflow::channels::Message;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::progress::Stamp;

use crate::Batch;

pub struct ByKey {
    parts: Vec<Batch>,
}

impl ByKey {
    pub fn new(workers: usize) -> Self {
        Self {
            parts: vec![Batch::new(); workers],
        }
    }
}

impl Distributor<Batch> for ByKey {
    fn partition<T: Clone, P: Push<Message<T, Batch>>>(
        &mut self,
        batch: &mut Batch,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let workers = self.parts.len() as u64;
        for part in &mut self.parts {
            part.clear();
            part.reserve(batch.len());
        }
        for (key, value) in batch.drain(..) {
            self.parts[(key * workers / workloads::keyed_sum::KEYS) as usize].push((key, value));
        }
        for (part, pusher) in self.parts.iter_mut().zip(pushers) {
            Message::push_at(part, stamp.clone(), pusher);
        }
    }

    fn flush<T: Clone, P: Push<Message<T, Batch>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
