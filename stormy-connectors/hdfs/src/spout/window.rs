//! The lines of a file from the first that awaits an ack to the last that has been read.

use std::collections::{BTreeMap, VecDeque};

use super::lines::{Bad, Block, Line, Slot};

pub(super) struct Window {
    /// The first has a line that is not settled, and only the last has lines not yet given out.
    blocks: VecDeque<Kept>,
    /// The number of the last line that was given out or passed over.
    read: u64,
    bytes: usize,
}

struct Kept {
    /// How many lines of the file come before it.
    before: u64,
    /// Emptied once all its lines are settled.
    block: Block,
    unsettled: usize,
    failures: BTreeMap<u64, u32>,
}

impl Kept {
    #[inline]
    fn slot(&mut self, number: u64) -> Option<&mut Slot> {
        let slot = self
            .block
            .slots
            .get_mut((number - self.before - 1) as usize);
        slot.filter(|slot| !slot.is_settled())
    }

    fn unsettled(&self) -> impl Iterator<Item = u64> {
        let numbered = (self.before + 1..).zip(&self.block.slots);
        numbered.filter_map(|(number, slot)| (!slot.is_settled()).then_some(number))
    }

    fn last(&self) -> u64 {
        self.before + self.block.slots.len() as u64
    }
}

impl Window {
    /// Every line up to `done` is settled.
    pub fn after(done: u64) -> Self {
        Self {
            blocks: VecDeque::new(),
            read: done,
            bytes: 0,
        }
    }

    pub fn read(&self) -> u64 {
        self.read
    }

    /// Every line up to this one is settled.
    pub fn done(&self) -> u64 {
        self.pending().next().map_or(self.read, |first| first - 1)
    }

    /// The lines that were given out and are not acked.
    pub fn pending(&self) -> impl Iterator<Item = u64> {
        let unsettled = self.blocks.iter().flat_map(Kept::unsettled);
        unsettled.take_while(|&number| number <= self.read)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn has_more(&self) -> bool {
        self.blocks.back().is_some_and(|it| self.read < it.last())
    }

    /// Adds the lines that follow, once there are no [more](Self::has_more).
    pub fn push(&mut self, block: Block) {
        self.bytes += block.bytes;
        self.blocks.push_back(Kept {
            before: self.read,
            unsettled: block.slots.iter().filter(|it| !it.is_settled()).count(),
            block,
            failures: BTreeMap::new(),
        });
        self.release_if_settled(self.blocks.len() - 1);
    }

    /// Gives out the next line that is not settled, with its number.
    #[inline]
    pub fn next(&mut self) -> Option<(u64, Line<'_>)> {
        let Kept { before, block, .. } = self.blocks.back()?;
        loop {
            let slot = block.slots.get((self.read - before) as usize)?;
            self.read += 1;
            if let Some(line) = block.line(slot) {
                return Some((self.read, line));
            }
        }
    }

    /// Which block has the line, if any still does.
    #[inline]
    fn find(&self, number: u64) -> Option<usize> {
        let first = self.blocks.front()?;
        if first.before < number && number <= first.last() {
            return Some(0);
        }
        let after = self.blocks.partition_point(|it| it.before < number);
        after.checked_sub(1)
    }

    pub fn line(&self, number: u64) -> Option<Line<'_>> {
        let Kept { before, block, .. } = &self.blocks[self.find(number)?];
        block.line(block.slots.get((number - before - 1) as usize)?)
    }

    /// How often a line that is not settled has failed.
    pub fn failures(&mut self, number: u64) -> Option<&mut u32> {
        let index = self.find(number)?;
        let kept = &mut self.blocks[index];
        kept.slot(number)?;
        Some(kept.failures.entry(number).or_default())
    }

    /// Puts `bad` in the place of a line that is not settled.
    pub fn condemn(&mut self, number: u64, bad: Bad) {
        let index = self.find(number);
        if let Some(slot) = index.and_then(|index| self.blocks[index].slot(number)) {
            *slot = Slot::Bad(Box::new(bad));
        }
    }

    #[inline]
    pub fn ack(&mut self, number: u64) {
        let Some(index) = self.find(number) else {
            return;
        };
        let kept = &mut self.blocks[index];
        if let Some(slot) = kept.slot(number) {
            *slot = Slot::Settled;
            kept.unsettled -= 1;
            if kept.unsettled == 0 {
                self.release_if_settled(index);
            }
        }
    }

    #[cold]
    fn release_if_settled(&mut self, index: usize) {
        let kept = &mut self.blocks[index];
        if kept.unsettled == 0 {
            // It may end in blank lines that have not been passed over.
            self.read = self.read.max(kept.last());
            self.bytes -= std::mem::take(&mut kept.block).bytes;
            while self.blocks.pop_front_if(|it| it.unsettled == 0).is_some() {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::io::Cursor;

    use super::super::lines::Lines;
    use super::*;

    #[test]
    fn acks_in_any_order_leave_just_the_other_lines_pending() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut window, mut pending, mut last) = (Window::after(7), BTreeSet::new(), 7);
            let mut unread = VecDeque::new();
            for _ in 0..300 {
                if random.bool() {
                    let next = window.next();
                    let expected = unread.pop_front();
                    let text = expected.map(|number: u64| number.to_string());
                    assert_eq!(next, expected.zip(text.as_deref().map(Line::Text)));
                    pending.extend(expected);
                } else if let Some(&number) = random.choice(&Vec::from_iter(pending.clone())) {
                    assert_eq!(window.line(number), Some(Line::Text(&number.to_string())));
                    pending.remove(&number);
                    (0..2).for_each(|_| window.ack(number));
                    assert_eq!(window.line(number), None);
                }
                assert!(window.pending().eq(pending.iter().copied()), "seed {seed}");
                assert_eq!(window.bytes() == 0, pending.is_empty() && unread.is_empty());
                if !window.has_more() {
                    // The look for a byte order mark would end a block within the first line.
                    let mut text = String::from("skipped\n");
                    for _ in 0..random.usize(1..5) {
                        last += 1;
                        if random.bool() {
                            text += &last.to_string();
                            unread.push_back(last);
                        }
                        text.push('\n');
                    }
                    let mut lines = Lines::new(Cursor::new(text), 1, None);
                    window.push(lines.next().unwrap().unwrap());
                }
            }
        }
    }
}
