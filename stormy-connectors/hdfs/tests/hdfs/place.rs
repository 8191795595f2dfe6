//! A fresh directory, read and written without the crate under test.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use hdfs_native::WriteOptions;
use hdfs_native::sync::Client;
use tempfile::TempDir;

type Finish = Box<dyn FnOnce(&[u8])>;

pub struct Place {
    pub url: String,
    /// The directory itself on the local disk. On HDFS it lends its unique path.
    local: TempDir,
    hdfs: Option<Client>,
}

impl Place {
    pub fn on_disk() -> Self {
        Self::new("file://", None)
    }

    #[cfg(feature = "server-tests")]
    pub fn on_hdfs(server: &str) -> Self {
        Self::new(
            server,
            Some(
                hdfs_native::sync::ClientBuilder::new()
                    .with_url(server)
                    .build()
                    .unwrap(),
            ),
        )
    }

    /// Another directory on the same file system.
    pub fn sibling(&self) -> Self {
        Self::new(
            self.url
                .strip_suffix(self.local.path().to_str().unwrap())
                .unwrap(),
            self.hdfs.clone(),
        )
    }

    fn new(server: &str, hdfs: Option<Client>) -> Self {
        let local = TempDir::with_prefix("stormy-").unwrap();
        let path = local.path().to_str().unwrap();
        hdfs.iter()
            .for_each(|client| client.mkdirs(path, 0o755, true).unwrap());
        Self {
            url: format!("{server}{path}"),
            local,
            hdfs,
        }
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.local.path().display())
    }

    /// Writes a whole file, which appears at once.
    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let (draft, path) = (self.path(".draft"), self.path(name));
        self.begin(".draft", bytes.as_ref())(b"");
        match &self.hdfs {
            Some(client) => client.rename(&draft, &path, false).unwrap(),
            None => fs::rename(draft, path).unwrap(),
        }
    }

    /// Leaves a file open for writing. Calling the result writes the rest and closes it.
    pub fn begin(&self, name: &str, start: &[u8]) -> Finish {
        if let Some(client) = &self.hdfs {
            let mut file = client
                .create(&self.path(name), WriteOptions::default())
                .unwrap();
            file.write_all(start).unwrap();
            file.hsync().unwrap();
            return Box::new(move |rest| {
                file.write_all(rest).unwrap();
                file.close().unwrap();
            });
        }
        let mut file = fs::File::create_new(self.path(name)).unwrap();
        file.lock().unwrap();
        file.write_all(start).unwrap();
        Box::new(move |rest| file.write_all(rest).unwrap())
    }

    /// The relative paths of all files, hidden ones too, in order.
    pub fn names(&self) -> Vec<String> {
        // A folder can be renamed in the middle of a listing.
        let paths = (0..100).find_map(|_| match &self.hdfs {
            Some(client) => {
                let all = client
                    .list_status(self.local.path().to_str().unwrap(), true)
                    .ok()?;
                Some(
                    all.into_iter()
                        .filter(|it| !it.isdir)
                        .map(|it| it.path)
                        .collect(),
                )
            }
            None => walk(self.local.path()).ok(),
        });
        let mut names: Vec<_> = paths
            .unwrap()
            .iter()
            .map(|path| path[self.path("").len()..].to_owned())
            .collect();
        names.sort();
        names
    }

    pub fn visible_names(&self) -> Vec<String> {
        self.names()
            .into_iter()
            .filter(|name| !name.starts_with('.'))
            .collect()
    }

    pub fn len_of(&self, name: &str) -> usize {
        match &self.hdfs {
            Some(client) => client.get_file_info(&self.path(name)).unwrap().length,
            None => self.read(name).len(),
        }
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        let Some(client) = &self.hdfs else {
            return fs::read(self.path(name)).unwrap();
        };
        let mut file = client.read(&self.path(name)).unwrap();
        let mut bytes = vec![0; file.file_length()];
        file.read_exact(&mut bytes).unwrap();
        bytes
    }

    /// Every file's text, after checking that none is hidden.
    #[track_caller]
    pub fn published(&self) -> BTreeMap<String, String> {
        let names = self.names();
        assert_eq!(names, self.visible_names());
        names
            .into_iter()
            .map(|name| (name.clone(), String::from_utf8(self.read(&name)).unwrap()))
            .collect()
    }
}

fn walk(folder: &Path) -> std::io::Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            paths.extend(walk(&entry.path())?);
        } else {
            paths.push(entry.path().display().to_string());
        }
    }
    Ok(paths)
}
