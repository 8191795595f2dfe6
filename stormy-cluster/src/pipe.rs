//! What passes between a worker's JVM and this process.
//!
//! Each packet is a tag and a length, both big-endian 32-bit numbers, and then that many bytes. The tags
//! are those in `Bridge.java`.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use stormy::remote::{LARGEST_FRAME, Network};

/// A tag that is not one of these is the task that a frame goes to.
const ERROR: i32 = -1;
const GREETING: i32 = -2;
const ACTIVE: i32 = -3;
const INACTIVE: i32 = -4;

#[derive(Debug, PartialEq)]
pub enum Packet {
    /// JSON, with this worker's place.
    Greeting(Vec<u8>),
    Activation(bool),
    Frame(Vec<u8>),
}

pub fn read(input: &mut impl Read) -> io::Result<Packet> {
    let mut header = [[0; 4]; 2];
    input.read_exact(header.as_flattened_mut())?;
    let (tag, len) = (
        i32::from_be_bytes(header[0]),
        u32::from_be_bytes(header[1]) as usize,
    );
    if len > LARGEST_FRAME {
        return Err(io::Error::other(format!(
            "a frame of {len} bytes is over the limit of {LARGEST_FRAME}"
        )));
    }
    let mut bytes = vec![0; len];
    input.read_exact(&mut bytes)?;
    Ok(match tag {
        GREETING => Packet::Greeting(bytes),
        ACTIVE | INACTIVE => Packet::Activation(tag == ACTIVE),
        0.. => Packet::Frame(bytes),
        _ => {
            return Err(io::Error::other(format!(
                "a packet has the unknown tag {tag}"
            )));
        }
    })
}

#[derive(Clone)]
pub struct Outlet(Arc<Mutex<BufWriter<File>>>);

impl Outlet {
    pub fn new(pipe: File) -> Self {
        Self(Arc::new(Mutex::new(BufWriter::new(pipe))))
    }

    /// Has Storm show an error against the topology.
    pub fn report(&self, error: &str) -> io::Result<()> {
        self.write(ERROR, error.as_bytes())
    }

    fn write(&self, tag: i32, bytes: &[u8]) -> io::Result<()> {
        let mut pipe = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pipe.write_all([tag.to_be_bytes(), (bytes.len() as u32).to_be_bytes()].as_flattened())?;
        pipe.write_all(bytes)?;
        pipe.flush()
    }
}

impl Network for Outlet {
    fn send(&mut self, to: u32, frame: &[u8]) -> io::Result<()> {
        self.write(i32::try_from(to).map_err(io::Error::other)?, frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_that_is_oversized_cut_short_or_unknown_is_an_error() {
        let error_of = |mut bytes: &[u8]| read(&mut bytes).unwrap_err().to_string();
        assert_eq!(
            read(&mut &b"\0\0\0\x07\0\0\0\x02ab"[..]).unwrap(),
            Packet::Frame(b"ab".into())
        );
        assert!(error_of(b"\0\0\0\0\xff\xff\xff\xff").contains("over the limit"));
        assert!(error_of(b"\0\0\0\0\0\0\0\x03ab").contains("fill whole buffer"));
        assert!(error_of(b"\xff\0\0\0\0\0\0\0").contains("unknown tag"));
    }
}
