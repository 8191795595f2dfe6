//! An exchange that fills plain vectors, which is faster than timely's general one.

use timely::communication::Push;
use timely::dataflow::channels::Message;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::progress::Stamp;

pub struct ByKey<D, F> {
    parts: Vec<Vec<D>>,
    choose: F,
}

/// `choose` is given a tuple and the number of workers, and picks one.
pub fn by_key<D: Clone, F: FnMut(&D, u64) -> u64>(
    choose: F,
) -> DistributorPact<impl FnOnce(usize) -> ByKey<D, F>> {
    DistributorPact(|workers| ByKey {
        parts: vec![Vec::new(); workers],
        choose,
    })
}

/// Picks a worker for any key, with one multiplication for a hash.
#[inline]
pub fn spread(key: u64, workers: u64) -> u64 {
    ((key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * workers) >> 32
}

impl<D: 'static, F: FnMut(&D, u64) -> u64> Distributor<Vec<D>> for ByKey<D, F> {
    fn partition<T: Clone, P: Push<Message<T, Vec<D>>>>(
        &mut self,
        batch: &mut Vec<D>,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let workers = self.parts.len() as u64;
        for part in &mut self.parts {
            part.clear();
            // Twice an even share, so that many workers do not multiply the memory.
            part.reserve(batch.len().min(2 * batch.len() / workers as usize));
        }
        for tuple in batch.drain(..) {
            self.parts[(self.choose)(&tuple, workers) as usize].push(tuple);
        }
        for (part, pusher) in self.parts.iter_mut().zip(pushers) {
            if !part.is_empty() {
                Message::push_at(part, stamp.clone(), pusher);
            }
        }
    }

    fn flush<T: Clone, P: Push<Message<T, Vec<D>>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}
