//! What workers say to each other.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::checkpoint::format::Part;
use crate::error::{FailureKind, Result};
use crate::transport::crossing::Amount;
use crate::transport::signal::{Barrier, Signal};

/// No frame is longer than this.
pub const LARGEST_FRAME: usize = 1 << 20;

/// What the network carries, followed by its CRC-32. Each may be lost. An epoch is one attempt at the
/// run, from a start of all the workers to the first failure.
#[derive(Serialize, Deserialize)]
pub(super) enum Frame {
    /// To the leader, until it answers: a worker's address, its process, and its tasks.
    Hello {
        from: u32,
        process: u64,
        tasks: Vec<u32>,
    },
    /// The answer to that process: the address of every task.
    Plan {
        epoch: u64,
        process: u64,
        hosts: Vec<u32>,
    },
    /// Without a reason, the run was cancelled.
    Abort { epoch: u64, reason: Option<String> },
    Segment {
        epoch: u64,
        from: u32,
        segment: Segment,
    },
}

/// A stretch of the messages from one worker to another.
#[derive(Serialize, Deserialize)]
pub(super) struct Segment {
    pub offset: u64,
    /// How much has come the other way.
    pub received: u64,
    pub bytes: Bytes,
}

impl Frame {
    pub fn encode(&self, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.clear();
        postcard::to_io(self, &mut *buffer)?;
        buffer.extend(crc32fast::hash(buffer).to_le_bytes());
        Ok(())
    }

    pub fn decode(frame: &[u8]) -> Result<Self> {
        if frame.len() > LARGEST_FRAME {
            return Err(format!(
                "a frame of {} bytes is over the limit of {LARGEST_FRAME}",
                frame.len()
            )
            .into());
        }
        match frame.split_last_chunk() {
            Some((body, checksum)) if crc32fast::hash(body).to_le_bytes() == *checksum => {
                postcard::from_bytes(body)
                    .map_err(|error| format!("a frame is damaged: {error}").into())
            }
            _ => Err("a frame is damaged: its checksum does not match".into()),
        }
    }
}

/// These arrive once each, and in order.
#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// From the leader, first: the key hash's seed, and the files of the checkpoint to start from.
    Start {
        seed: u64,
        files: Vec<(u64, Bytes)>,
    },
    Lane(LaneId, Piece),
    /// How much of a lane has been passed on to its task, and that task's pace.
    Credit(LaneId, Amount, u64),
    Account(Account),
    Status(Status),
    Paused(bool),
    /// From the leader: spouts are to send this barrier.
    Request(Barrier),
    /// To the leader: a task's part, whether each of its tables changed, and whether it is its last.
    Part(u32, Part, Vec<bool>, bool),
    /// From the leader: a task's last part is in this checkpoint.
    Stored(u32, u64),
}

/// An edge, and the positions in the roster of two tasks that it joins.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct LaneId {
    pub link: u32,
    pub sender: u32,
    pub receiver: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Piece {
    /// Each is the hash of its key if it has one, its message if it is tracked, and then its fields.
    Tuples {
        origin: Option<Origin>,
        count: u32,
        bytes: Bytes,
    },
    Signal(Signal),
}

impl Piece {
    /// What it counts for against its lane's credit.
    pub fn amount(&self) -> Amount {
        const OVERHEAD: u64 = 64;
        match self {
            Self::Tuples { count, bytes, .. } => Amount {
                tuples: (*count).into(),
                bytes: bytes.len() as u64 + OVERHEAD,
            },
            Self::Signal(_) => Amount {
                tuples: 0,
                bytes: OVERHEAD,
            },
        }
    }
}

/// The messages behind some tuples, which the sender keeps pending until it has their [`Account`].
#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    pub loan: u64,
    pub messages: u16,
    /// A bit for each that has reached checkpointed state.
    pub counted: Vec<u32>,
    pub is_watched: bool,
}

/// What has become of a loan's messages so far.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Account {
    pub loan: u64,
    /// Each with how it failed, in which component, and why.
    pub failed: Vec<(u32, FailureKind, Option<u32>, Option<String>)>,
    pub counted: Vec<u32>,
    /// Once no tuple is on its way: the messages that are still held.
    pub held: Option<Vec<u32>>,
    /// For time-outs: the component that has a tuple, and whether more time was asked for.
    pub whereabouts: Option<u32>,
    pub is_extended: bool,
}

/// What a worker's tasks show to the others.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Status {
    pub is_stopping: bool,
    pub is_cut_short: bool,
    pub flush_requests: u64,
    pub urgent_round: u64,
    /// Each task's position in the roster, its flags and its counts.
    pub tasks: Vec<(u32, [bool; 5], [u64; 8])>,
}
