//! Which of one partition's records are still unsettled, and so how far it may be committed.
//!
//! Records are numbered as they arrive, so gaps in the offsets need no care.

use std::collections::VecDeque;

use super::batch::Batch;

pub(super) struct Ledger {
    /// The batches that hold an unsettled record, oldest first.
    pages: VecDeque<Page>,
    received: u64,
    issued: u64,
    end: i64,
    size: usize,
}

struct Page {
    batch: Batch,
    /// The number of the batch's first record.
    first: u64,
    settled: Vec<bool>,
    /// How many records at the start are settled.
    prefix: usize,
}

impl Ledger {
    pub fn new(start: i64) -> Self {
        Self {
            pages: VecDeque::new(),
            received: 0,
            issued: 0,
            end: start,
            size: 0,
        }
    }

    pub fn receive(&mut self, batch: Batch) {
        self.end = batch.end;
        if !batch.is_empty() {
            let first = self.received;
            self.received += batch.len() as u64;
            self.size += batch.size();
            self.pages.push_back(Page {
                settled: vec![false; batch.len()],
                batch,
                first,
                prefix: 0,
            });
        }
    }

    /// The number of the first record that has not been issued.
    #[inline]
    pub fn upcoming(&self) -> Option<u64> {
        (self.issued < self.received).then_some(self.issued)
    }

    #[inline]
    pub fn issue(&mut self) {
        self.issued += 1;
    }

    /// The batch that holds an unsettled record, and the record's index in it.
    #[inline]
    pub fn find(&self, number: u64) -> (&Batch, usize) {
        let page = &self.pages[self.page_of(number)];
        (&page.batch, (number - page.first) as usize)
    }

    #[inline]
    pub fn settle(&mut self, number: u64) {
        let at = self.page_of(number);
        let page = &mut self.pages[at];
        page.settled[(number - page.first) as usize] = true;
        while page.settled.get(page.prefix) == Some(&true) {
            page.prefix += 1;
        }
        if page.prefix == page.settled.len() {
            self.size -= page.batch.size();
            self.pages.remove(at);
        }
    }

    /// The offset from which a restart must read: all before it is settled.
    #[inline]
    pub fn position(&self) -> i64 {
        self.pages
            .front()
            .map_or(self.end, |page| page.batch.offset(page.prefix))
    }

    /// How many records have been issued since the oldest unsettled one, itself included.
    #[inline]
    pub fn uncommitted(&self) -> u64 {
        self.pages
            .front()
            .map_or(0, |page| self.issued - page.first - page.prefix as u64)
    }

    /// The offset from which nothing has been issued.
    pub fn unissued(&self) -> i64 {
        let upcoming = self.upcoming().map(|number| self.find(number));
        upcoming.map_or(self.end, |(batch, index)| batch.offset(index))
    }

    /// The offset after all that was received.
    pub fn end(&self) -> i64 {
        self.end
    }

    /// Roughly the memory that its records take.
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    fn page_of(&self, number: u64) -> usize {
        // Acks mostly come for the oldest page, and emits from the newest.
        let last = self.pages.len() - 1;
        if number >= self.pages[last].first {
            last
        } else if number < self.pages[1].first {
            0
        } else {
            self.pages.partition_point(|page| page.first <= number) - 1
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_position_steps_over_gaps_whatever_the_order_of_acks() {
        for seed in 0..100 {
            let mut ledger = Ledger::new(0);
            ledger.receive(Batch::of(&[0, 1, 5, 9], 10));
            let mut order = [0, 1, 2, 3];
            fastrand::Rng::with_seed(seed).shuffle(&mut order);
            for number in order {
                assert!(ledger.position() < 10);
                ledger.settle(number);
            }
            assert_eq!(ledger.position(), 10);
        }
    }

    #[test]
    fn it_agrees_with_a_set_of_unsettled_offsets() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut ledger = Ledger::new(7);
            let (mut end, mut offsets) = (7, Vec::new());
            let (mut unsettled, mut in_flight) = (BTreeSet::new(), Vec::new());
            for _ in 0..400 {
                match rng.u8(..8) {
                    0 => {
                        let first = offsets.len();
                        for _ in 0..rng.u8(..6) {
                            end += rng.i64(1..4);
                            unsettled.insert(offsets.len());
                            offsets.push(end - 1);
                        }
                        end += rng.i64(0..2);
                        ledger.receive(Batch::of(&offsets[first..], end));
                    }
                    1..5 => {
                        if let Some(number) = ledger.upcoming() {
                            ledger.issue();
                            in_flight.push(number);
                        }
                    }
                    _ if in_flight.is_empty() => {}
                    _ => {
                        let number = in_flight.swap_remove(rng.usize(..in_flight.len()));
                        let (batch, index) = ledger.find(number);
                        assert_eq!(batch.offset(index), offsets[number as usize], "seed {seed}");
                        ledger.settle(number);
                        unsettled.remove(&(number as usize));
                    }
                }
                let oldest = unsettled.first();
                assert_eq!(
                    ledger.position(),
                    oldest.map_or(end, |&n| offsets[n]),
                    "seed {seed}"
                );
                let issued = ledger.upcoming().unwrap_or(offsets.len() as u64);
                assert_eq!(
                    ledger.uncommitted(),
                    oldest.map_or(0, |&n| issued - n as u64)
                );
                assert_eq!(ledger.size() == 0, unsettled.is_empty(), "seed {seed}");
            }
        }
    }

    #[test]
    fn one_stuck_record_keeps_only_its_own_batch() {
        let mut ledger = Ledger::new(0);
        ledger.receive(Batch::of(&[0], 1));
        let size = ledger.size();
        for offset in 1..1000 {
            ledger.receive(Batch::of(&[offset], offset + 1));
            ledger.settle(offset as u64);
        }
        assert_eq!((ledger.position(), ledger.size()), (0, size));
    }
}
