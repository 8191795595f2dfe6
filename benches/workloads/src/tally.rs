//! What shows that the right tuples came to the end of a job, in whatever order.

#[derive(Clone, Copy, Default)]
pub struct Tally {
    tuples: u64,
    checksum: u64,
}

impl Tally {
    /// `digest` depends on each of the tuple's fields.
    #[inline]
    pub fn of(digest: u64) -> Self {
        Self {
            tuples: 1,
            checksum: digest,
        }
    }

    #[inline]
    pub fn add(&mut self, digest: u64) {
        self.merge(Self::of(digest));
    }

    #[inline]
    pub fn merge(&mut self, other: Self) {
        self.tuples += other.tuples;
        self.checksum = self.checksum.wrapping_add(other.checksum);
    }
}

/// Prints the sum of the tallies.
pub fn print(tallies: &[Tally]) {
    let mut sum = Tally::default();
    tallies.iter().for_each(|&tally| sum.merge(tally));
    println!("{}\t{:x}", sum.tuples, sum.checksum);
}
