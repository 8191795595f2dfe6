//! HDFS through hdfs-native, with a deadline on every call.

use std::io::{self, ErrorKind, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use tokio::runtime::{self, Runtime};

use super::{Entry, Seizure, Store, Writer, found, named};

/// The client would retry an unreachable NameNode for minutes. One round of the NameNodes
/// is enough here, because callers have their own back-off and limit.
const QUICK_FAILOVER: [(&str, &str); 3] = [
    ("dfs.client.failover.max.attempts", "6"),
    ("dfs.client.failover.sleep.base.millis", "10"),
    ("dfs.client.failover.sleep.max.millis", "50"),
];

const COPY_CHUNK: u64 = 1 << 20;

pub(crate) struct Hdfs {
    client: Client,
    calls: Arc<Calls>,
}

impl Hdfs {
    /// Makes a client, which connects on its first call.
    pub fn new(
        client: ClientBuilder,
        settings: &[(String, String)],
        deadline: Duration,
    ) -> io::Result<Self> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("hdfs-io")
            .enable_all()
            .build()?;
        let handle = runtime.handle().clone();
        let calls = Arc::new(Calls {
            runtime: Some(runtime),
            deadline,
        });
        let settings = settings.iter().map(|(key, value)| (&**key, &**value));
        let client = client
            .with_config(QUICK_FAILOVER.into_iter().chain(settings))
            .with_io_runtime(handle)
            .build()
            .map_err(classify)?;
        Ok(Self { client, calls })
    }
}

impl Store for Hdfs {
    fn stat(&self, path: &Path) -> io::Result<Option<Entry>> {
        let status = self
            .calls
            .run("look up", path, self.client.get_file_info(&text(path)));
        found(status.map(entry))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let listing = self.client.list_status_iter(&text(folder), false);
        let mut entries = Vec::new();
        let next = || async { listing.next().await.transpose() };
        while let Some(status) = self.calls.run("list", folder, next())? {
            entries.push(entry(status));
        }
        Ok(entries)
    }

    fn make_folders(&self, folder: &Path) -> io::Result<()> {
        let name = text(folder);
        let made = self.client.mkdirs(&name, 0o777, true);
        self.calls
            .run("create the folder", folder, made)
            .map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => io::Error::new(ErrorKind::NotADirectory, error),
                _ => error,
            })
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn Writer>> {
        let name = text(path);
        let (file, status) = self.calls.run("create", path, async {
            let file = self.client.create(&name, WriteOptions::default()).await?;
            Ok((file, self.client.get_file_info(&name).await?))
        })?;
        Ok(Box::new(HdfsWriter {
            file: Some(file),
            path: path.to_owned(),
            block_size: status
                .blocksize
                .filter(|&size| size > 0)
                .unwrap_or(u64::MAX),
            len: 0,
            calls: self.calls.clone(),
        }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read + Send>> {
        let name = text(path);
        let file = self.calls.run("open", path, async {
            let len = self.client.get_file_info(&name).await?.length;
            let file = self.client.read(&name).await?;
            // The client leaves out a last block that is still open, and says nothing of it.
            if file.file_length() < len {
                return Err(HdfsError::OperationFailed("it is open for writing".into()));
            }
            Ok(file)
        })?;
        Ok(Box::new(HdfsReader {
            packets: file.read_range_stream(0, file.file_length()).boxed(),
            packet: Bytes::new(),
            left: file.file_length(),
            path: path.to_owned(),
            calls: self.calls.clone(),
        }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.calls.run(
            "rename",
            from,
            self.client.rename(&text(from), &text(to), false),
        )
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.calls
            .run("remove", path, self.client.delete(&text(path), false))
            .map(drop)
    }

    /// The client has no truncate, so this copies the part to keep.
    fn truncate(&self, path: &Path, len: u64, scratch: &Path) -> io::Result<()> {
        let (name, scratch_name) = (text(path), text(scratch));
        let mut source = self.open(path)?;
        self.remove(scratch)?;
        let mut copy = self.create(scratch)?;
        for start in (0..len).step_by(COPY_CHUNK as usize) {
            let mut chunk = vec![0; COPY_CHUNK.min(len - start) as usize];
            named("copy", path, || source.read_exact(&mut chunk))?;
            copy.write(chunk.into())?;
        }
        copy.sync()?;
        copy.close()?;
        self.calls.run("replace", path, async {
            // Do not bring back a file that another process has published meanwhile.
            self.client.get_file_info(&name).await?;
            self.client.rename(&scratch_name, &name, true).await
        })
    }

    fn seize(&self, path: &Path) -> io::Result<Seizure> {
        if self
            .calls
            .run("recover", path, self.client.recover_lease(&text(path)))?
        {
            return Ok(Seizure::Taken(Box::new(())));
        }
        let message = "the NameNode has not finished recovering its lease";
        named("recover", path, || {
            Err(io::Error::new(ErrorKind::WouldBlock, message))
        })
    }

    /// The client cannot ask whether a file is closed, but the NameNode says so in refusing
    /// to create it again. Asking also makes it recover a lease that has lapsed.
    fn in_use(&self, path: &Path) -> io::Result<bool> {
        let name = text(path);
        self.calls.run("look up", path, async {
            self.client.get_file_info(&name).await?;
            match self
                .client
                .create(&name, WriteOptions::default().create_parent(false))
                .await
            {
                Err(HdfsError::AlreadyExists(why)) => Ok(why.starts_with("Failed to CREATE_FILE")),
                Err(HdfsError::RPCError(class, _))
                    if class.ends_with("RecoveryInProgressException") =>
                {
                    Ok(true)
                }
                Err(error) => Err(error),
                Ok(_) => {
                    self.client.delete(&name, false).await?;
                    Err(HdfsError::FileNotFound(name.clone()))
                }
            }
        })
    }

    /// A lease outlives its holder by a minute, too long to wait at each restart. A wrong
    /// guess loses nothing, because a writer that was cut off goes on in a new file.
    fn presume_dead_after(&self) -> Duration {
        Duration::from_secs(3)
    }
}

struct HdfsWriter {
    /// Until this is dropped.
    file: Option<FileWriter>,
    path: PathBuf,
    block_size: u64,
    len: u64,
    calls: Arc<Calls>,
}

impl HdfsWriter {
    fn run<T>(
        &mut self,
        verb: &str,
        call: impl AsyncFnOnce(&mut FileWriter) -> Result<T, HdfsError>,
    ) -> io::Result<()> {
        let file = self.file.as_mut().expect("only drop takes the file");
        self.calls.run(verb, &self.path, call(file)).map(drop)
    }
}

impl Writer for HdfsWriter {
    fn write(&mut self, mut bytes: Bytes) -> io::Result<()> {
        while !bytes.is_empty() {
            let room = self.block_size - self.len % self.block_size;
            let piece = bytes.split_to(room.min(bytes.len() as u64) as usize);
            self.len += piece.len() as u64;
            self.run("write", async |file| file.write_bytes(piece).await)?;
            // A sync covers only the current block, and moving to the next forces nothing to disk.
            if self.len.is_multiple_of(self.block_size) {
                self.sync()?;
            }
        }
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.run("sync", FileWriter::hsync)
    }

    fn close(&mut self) -> io::Result<()> {
        self.run("close", FileWriter::close)
    }
}

impl Drop for HdfsWriter {
    /// A writer that is only dropped keeps its DataNode's connection alive for good, with heartbeats.
    fn drop(&mut self) {
        if let Some(mut file) = self.file.take() {
            let deadline = self.calls.deadline;
            let close = async move { tokio::time::timeout(deadline, file.close()).await };
            self.calls.runtime().spawn(close);
        }
    }
}

/// One stream for the whole file, so that the client reads ahead.
struct HdfsReader {
    packets: BoxStream<'static, Result<Bytes, HdfsError>>,
    /// The rest of the last one.
    packet: Bytes,
    /// How much of the file follows that.
    left: usize,
    path: PathBuf,
    calls: Arc<Calls>,
}

impl Read for HdfsReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.packet.is_empty() && self.left > 0 {
            let ended_early = || Err(io::Error::from(ErrorKind::UnexpectedEof).into());
            let next = async { self.packets.next().await.unwrap_or_else(ended_early) };
            self.packet = self.calls.run("read", &self.path, next)?;
            self.left -= self.packet.len();
        }
        (&mut self.packet).reader().read(buffer)
    }
}

/// Runs the client's futures on the calling thread, and its connections on one of their own.
struct Calls {
    runtime: Option<Runtime>,
    deadline: Duration,
}

impl Calls {
    fn run<T>(
        &self,
        verb: &str,
        path: &Path,
        call: impl Future<Output = Result<T, HdfsError>>,
    ) -> io::Result<T> {
        let timed = async { tokio::time::timeout(self.deadline, call).await };
        named(verb, path, || {
            match catch_unwind(AssertUnwindSafe(|| self.runtime().block_on(timed))) {
                Ok(Ok(result)) => result.map_err(classify),
                Ok(Err(_)) => {
                    let message = format!("no answer in {:?}", self.deadline);
                    Err(io::Error::new(ErrorKind::TimedOut, message))
                }
                // It can when two DataNodes of a pipeline fail together, which a new file mends.
                Err(_) => Err(io::Error::other("the HDFS client panicked")),
            }
        })
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("only drop takes the runtime")
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        // A plain drop would wait for a name lookup that hangs.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

fn entry(status: FileStatus) -> Entry {
    Entry {
        name: status.path.rsplit('/').next().unwrap_or_default().into(),
        is_folder: status.isdir,
        len: status.length as u64,
        modified: UNIX_EPOCH + Duration::from_millis(status.modification_time),
    }
}

/// Gives an error the kind that the local disk would, and drops its Java stack trace.
fn classify(error: HdfsError) -> io::Error {
    use HdfsError::*;
    let kind = match &error {
        FileNotFound(_) => ErrorKind::NotFound,
        AlreadyExists(_) => ErrorKind::AlreadyExists,
        PermissionDenied(_) | NoSASLMechanism => ErrorKind::PermissionDenied,
        InvalidPath(_) | InvalidArgument(_) | UrlParseError(_) | XmlParseError(_) => {
            ErrorKind::InvalidInput
        }
        UnsupportedFeature(_) | UnsupportedErasureCodingPolicy(_) => ErrorKind::Unsupported,
        OperationFailed(why) if why.contains("not supported") => ErrorKind::Unsupported,
        RPCError(class, _) | FatalRPCError(class, _) => match class.rsplit(['.', '$']).next() {
            Some("AccessControlException" | "AuthorizationException" | "InvalidToken") => {
                ErrorKind::PermissionDenied
            }
            Some("ParentNotDirectoryException") => ErrorKind::NotADirectory,
            Some("InvalidPathException" | "PathComponentTooLongException") => {
                ErrorKind::InvalidFilename
            }
            _ => ErrorKind::Other,
        },
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, error.to_string().lines().next().unwrap_or_default())
}
