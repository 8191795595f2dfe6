//! The metadata of an offset that belongs to a checkpoint.

use std::fmt;

use stormy::checkpoint::CheckpointId;

/// Written as `stormy SERIES:NUMBER ORIGIN`, and then `MACHINE-TOKEN-BEAT` while a task reads on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Note {
    pub checkpoint: CheckpointId,
    /// Where the series first read the partition.
    pub origin: i64,
    pub holder: Option<Holder>,
}

/// The task that reads a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Holder {
    /// Zero if it has no seat.
    pub machine: u64,
    /// Random, for each start of a task.
    pub token: u64,
    /// Rises while it lives.
    pub beat: u64,
}

impl Note {
    /// `None` for what anyone else wrote.
    pub fn parse(metadata: &str) -> Option<Self> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut words = metadata.strip_prefix("stormy ")?.split(' ');
        let (series, number) = words.next()?.split_once(':')?;
        let holder = |word: &str| {
            let mut parts = word.split('-').map(|it| u64::from_str_radix(it, 16).ok());
            Some(Holder {
                machine: parts.next()??,
                token: parts.next()??,
                beat: parts.next()??,
            })
        };
        Some(Self {
            checkpoint: CheckpointId {
                series: hex(series)?,
                number: number.parse().ok()?,
            },
            origin: words.next()?.parse().ok()?,
            holder: words.next().and_then(holder),
        })
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stormy {} {}", self.checkpoint, self.origin)?;
        self.holder.map_or(Ok(()), |it| {
            write!(f, " {:x}-{:x}-{:x}", it.machine, it.token, it.beat)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_reads_back_and_other_text_is_none() {
        for text in [
            "stormy 00000000000000ab:7 12",
            "stormy ffffffffffffffff:1 0 0-9f-10",
        ] {
            assert_eq!(Note::parse(text).unwrap().to_string(), text);
        }
        for text in ["", "stormy", "stormy ab:7", "stormy x:7 1", "other ab:7 1"] {
            assert_eq!(Note::parse(text), None);
        }
    }
}
