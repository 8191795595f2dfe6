//! Messages from one worker to another, in order, over frames that may be lost.
//!
//! An engine drops what it is given while a connection is being made, so segments are kept until the
//! other side has them, and sent again if it does not say so.

use std::time::{Duration, Instant};

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::frame::{Message, Segment};
use crate::error::Result;

const SEGMENT: usize = 128 << 10;
/// How much may be on its way, which the engine has to find room for.
const WINDOW: usize = 4 << 20;
/// A short segment waits this long after the one before, for more to go with it.
pub(super) const GATHER: Duration = Duration::from_micros(500);
const RECEIPT: Duration = Duration::from_millis(20);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// With nothing to say it still speaks, so that a leader that has started again can end its epoch.
const PULSE: Duration = Duration::from_millis(250);
const LENGTH: usize = size_of::<u64>();

pub(super) struct Channel {
    /// From the offset `confirmed` on. The first `sent` bytes are on their way.
    outgoing: BytesMut,
    confirmed: u64,
    sent: usize,
    last_sent: Instant,
    /// Since when what was sent has gone unconfirmed, and how long it may.
    waiting: (Instant, Duration),
    incoming: BytesMut,
    received: u64,
    /// How much has come since the other side was last told.
    untold: usize,
}

impl Channel {
    pub fn new(now: Instant) -> Self {
        Self {
            outgoing: BytesMut::new(),
            confirmed: 0,
            sent: 0,
            last_sent: now,
            waiting: (now, FIRST_RETRY),
            incoming: BytesMut::new(),
            received: 0,
            untold: 0,
        }
    }

    pub fn push(&mut self, message: &Message) {
        let start = self.outgoing.len();
        self.outgoing.put_u64_le(0);
        postcard::to_io(message, (&mut self.outgoing).writer()).expect("memory takes any message");
        let len = (self.outgoing.len() - start - LENGTH) as u64;
        self.outgoing[start..start + LENGTH].copy_from_slice(&len.to_le_bytes());
    }

    /// Whether the other side has all that was pushed, and knows that this one has all that came.
    pub fn is_settled(&self) -> bool {
        self.outgoing.is_empty() && self.untold == 0
    }

    fn sendable(&self) -> usize {
        self.outgoing.len().min(WINDOW) - self.sent
    }

    /// When `segment` next has one to give.
    pub fn due(&self) -> Instant {
        let wait = match (self.sendable(), self.untold) {
            (SEGMENT.., _) | (_, 0x10_0000..) => Duration::ZERO,
            (1.., _) => GATHER,
            (0, 1..) => RECEIPT,
            (0, 0) => PULSE,
        };
        self.last_sent + wait
    }

    pub fn segment(&mut self, now: Instant) -> Option<Segment> {
        let (since, patience) = self.waiting;
        if self.sent == 0 {
            self.waiting.0 = now;
        } else if now >= since + patience {
            (self.sent, self.waiting) = (0, (now, (2 * patience).min(LONGEST_RETRY)));
        }
        if now < self.due() {
            return None;
        }
        let (start, len) = (self.sent, self.sendable().min(SEGMENT));
        (self.sent, self.last_sent, self.untold) = (start + len, now, 0);
        Some(Segment {
            offset: self.confirmed + start as u64,
            received: self.received,
            bytes: Bytes::copy_from_slice(&self.outgoing[start..start + len]),
        })
    }

    pub fn accept(&mut self, segment: Segment, now: Instant) -> Result<()> {
        let confirmed = usize::try_from(segment.received.saturating_sub(self.confirmed))?;
        if confirmed > self.outgoing.len() {
            return Err("a frame confirms more than was sent".into());
        }
        if confirmed > 0 {
            self.outgoing.advance(confirmed);
            (self.confirmed, self.sent) = (segment.received, self.sent.saturating_sub(confirmed));
            self.waiting = (now, FIRST_RETRY);
        }
        // One that comes after a gap is dropped, and sent again with what is missing.
        let known = self.received.checked_sub(segment.offset);
        if let Some(fresh) =
            known.and_then(|known| segment.bytes.get(usize::try_from(known).ok()?..))
        {
            self.incoming.extend_from_slice(fresh);
            self.received += fresh.len() as u64;
        }
        self.untold += segment.bytes.len();
        Ok(())
    }

    pub fn pop(&mut self) -> Result<Option<Message>> {
        let Some((len, rest)) = self.incoming.split_first_chunk() else {
            return Ok(None);
        };
        let Some(message) = usize::try_from(u64::from_le_bytes(*len))
            .ok()
            .and_then(|len| rest.get(..len))
        else {
            return Ok(None);
        };
        let (len, message) = (message.len(), postcard::from_bytes(message));
        self.incoming.advance(LENGTH + len);
        message
            .map(Some)
            .map_err(|error| format!("a message is damaged: {error}").into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_arrive_once_and_in_order_however_segments_are_lost_repeated_and_reordered() {
        for seed in 0..20 {
            let (mut random, mut now) = (fastrand::Rng::with_seed(seed), Instant::now());
            let (mut ends, mut flying) = ([Channel::new(now), Channel::new(now)], Vec::new());
            let (mut pushed, mut popped) = ([0; 2], [0; 2]);
            while popped != [100; 2] || !ends.iter().all(Channel::is_settled) {
                let end = random.usize(..2);
                now += Duration::from_millis(random.u64(..20));
                if pushed[end] < 100 {
                    let size = 1 << random.u32(..19);
                    ends[end].push(&Message::Start {
                        seed: pushed[end],
                        files: vec![(0, vec![7; size].into())],
                    });
                    pushed[end] += 1;
                }
                if let Some(Segment {
                    offset,
                    received,
                    bytes,
                }) = ends[end].segment(now)
                {
                    for _ in 0..[0, 1, 1, 1, 1, 2][random.usize(..6)] {
                        flying.push((
                            1 - end,
                            Segment {
                                offset,
                                received,
                                bytes: bytes.clone(),
                            },
                        ));
                    }
                }
                while !flying.is_empty() && random.u8(..4) > 0 {
                    let (to, segment) = flying.remove(random.usize(..flying.len().min(2)));
                    ends[to].accept(segment, now).unwrap();
                    while let Some(Message::Start { seed, .. }) = ends[to].pop().unwrap() {
                        assert_eq!(seed, popped[to]);
                        popped[to] += 1;
                    }
                }
            }
        }
    }
}
