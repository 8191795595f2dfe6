//! Folders named by a tuple's values.

use std::fmt::{self, Display, Write};

/// The folders, below the sink's directory, that a tuple's record goes in.
///
/// Each value becomes exactly one visible folder, whatever it holds: characters with a
/// meaning in a path are written `%XX`, as Hive and Spark expect.
#[derive(Debug, Default)]
pub struct Partition {
    /// Every folder is followed by a slash.
    path: String,
}

impl Partition {
    /// Adds the folder `value`. An empty value gives `%empty`.
    pub fn folder(&mut self, value: impl Display) -> &mut Self {
        self.push(value, "%empty", '/')
    }

    /// Adds the folder `name=value`, which Hive and Spark read as a column. An empty value
    /// gives the folder that they read as null.
    pub fn column(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.push(name, "%empty", '=')
            .push(value, "__HIVE_DEFAULT_PARTITION__", '/')
    }

    fn push(&mut self, value: impl Display, if_empty: &str, end: char) -> &mut Self {
        let start = self.path.len();
        write!(Escaped(&mut self.path), "{value}").expect("a Display implementation failed");
        if self.path.len() == start {
            self.path.push_str(if_empty);
        }
        self.path.push(end);
        self
    }

    pub(crate) fn clear(&mut self) {
        self.path.clear();
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }
}

struct Escaped<'a>(&'a mut String);

impl Write for Escaped<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for c in text.chars() {
            let hides = matches!(c, '.' | '_') && (self.0.is_empty() || self.0.ends_with('/'));
            if hides || c.is_ascii_control() || "\"#%'*/:=?[\\]^{".contains(c) {
                write!(self.0, "%{:02X}", c as u32)?;
            } else {
                self.0.push(c);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use super::*;

    #[test]
    fn values_become_folders() {
        let mut partition = Partition::default();
        partition
            .folder("../up")
            .folder("")
            .folder("Zürich")
            .column("day", 2)
            .column("who", "");
        assert_eq!(
            partition.path(),
            "%2E.%2Fup/%empty/Zürich/day=2/who=__HIVE_DEFAULT_PARTITION__/"
        );
    }

    #[test]
    fn any_value_is_one_visible_folder_that_decodes_to_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "./\\_%#:=\0\n aé2F".chars().collect();
        for _ in 0..5_000 {
            let value: String = (0..random.usize(1..6))
                .map(|_| random.choice(&alphabet).unwrap())
                .collect();
            let mut partition = Partition::default();
            let path = partition.folder(&value).path();
            let components: Vec<_> = Path::new(path).components().collect();
            assert!(matches!(components[..], [Component::Normal(_)]), "{path:?}");
            assert!(!path.starts_with(['.', '_']) && !path.contains(['#', ':', '\0', '\\']));
            let decoded = percent_encoding::percent_decode_str(path)
                .decode_utf8()
                .unwrap();
            assert_eq!(decoded, format!("{value}/"));
        }
    }
}
