//! The names of a sink's files, published and hidden.
//!
//! Hidden files lie directly in the sink's directory, with their partition in their name,
//! so one listing finds all that a crash left behind however many partitions there are.
//! With checkpoints their names also say which series and which task they belong to.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use stormy::Result;

use crate::task::{Task, mark_of, nonce};

/// The longest name that HDFS and common local file systems take.
const NAME_LIMIT: usize = 255;

/// What a hidden file is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hidden {
    /// Holds the records.
    InProgress,
    /// Empty; stands from just before publication until the actions have run.
    Actions,
    /// A copy being made of the whole records of a torn file.
    Scratch,
}

impl Hidden {
    const ALL: [Self; 3] = [Self::InProgress, Self::Actions, Self::Scratch];

    fn suffix(self) -> &'static str {
        match self {
            Self::InProgress => ".inprogress",
            Self::Actions => ".actions",
            Self::Scratch => ".scratch",
        }
    }
}

/// A file's published path, relative to the destination.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileName {
    path: String,
    /// With checkpoints, `.{mark}-{task}`.
    owner: String,
}

impl FileName {
    pub fn as_str(&self) -> &str {
        &self.path
    }

    /// Whether a run with checkpoints wrote it.
    pub fn is_marked(&self) -> bool {
        !self.owner.is_empty()
    }

    pub fn published(&self, destination: &Path) -> PathBuf {
        destination.join(&self.path)
    }

    pub fn hidden(&self, directory: &Path, purpose: Hidden) -> PathBuf {
        let flat = self.path.replace('/', "#");
        directory.join(format!(".{flat}{}{}", self.owner, purpose.suffix()))
    }
}

/// Makes `{prefix}{component}-{task}-{epoch ms}-{random}{extension}`.
pub(super) struct Names {
    stem: String,
    extension: String,
    task: Task,
    mark: Option<String>,
    last_millis: Mutex<u128>,
    longest_partition: usize,
}

impl Names {
    pub fn new(prefix: &str, extension: &str, task: Task, series: Option<u64>) -> Result<Self> {
        let stem = format!("{prefix}{}-", task.component);
        if stem.starts_with(['.', '_']) {
            return Err(format!("readers skip files named {stem}...; give a prefix that starts with neither `.` nor `_`").into());
        }
        let dot = if extension.is_empty() || extension.starts_with('.') {
            ""
        } else {
            "."
        };
        let extension = format!("{dot}{extension}");
        for part in [&stem, &extension] {
            if let Some(c) = part
                .chars()
                .find(|&c| c.is_control() || "/\\:#".contains(c))
            {
                return Err(format!("a file name cannot hold the {c:?} in {part:?}").into());
            }
        }
        let mut names = Self {
            stem,
            extension,
            mark: series.map(|series| mark_of(series, &task.component)),
            task,
            last_millis: Mutex::new(0),
            longest_partition: 0,
        };
        let shortest = names.next("").hidden(Path::new(""), Hidden::InProgress);
        names.longest_partition = NAME_LIMIT
            .checked_sub(shortest.as_os_str().len())
            .ok_or_else(|| {
                format!("the prefix and extension make file names over {NAME_LIMIT} bytes long")
            })?;
        Ok(names)
    }

    pub fn check_fits(&self, partition: &str) -> Result<()> {
        let (len, limit) = (partition.len(), self.longest_partition);
        if len > limit {
            return Err(format!(
                "the partition {partition:.40}... is {len} bytes long, and the limit is {limit}"
            )
            .into());
        }
        Ok(())
    }

    /// A new name, which sorts after those that this task made before.
    pub fn next(&self, partition: &str) -> FileName {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let mut last_millis = self.last_millis.lock().expect("nothing here panics");
        *last_millis = now.as_millis().max(*last_millis + 1);
        let Self {
            stem,
            extension,
            task,
            ..
        } = self;
        let (index, random) = (task.index, nonce());
        FileName {
            path: format!("{partition}{stem}{index}-{last_millis:013}-{random}{extension}"),
            owner: (self.mark.as_ref()).map_or(String::new(), |mark| format!(".{mark}-{index}")),
        }
    }

    /// Recognises a hidden file that it falls to this task to recover.
    pub fn leftover(&self, hidden: &str) -> Option<(FileName, Hidden)> {
        let (name, purpose, task) = self.parse(hidden)?;
        self.task.inherits_from(task).then_some((name, purpose))
    }

    /// Whether it has records from a sink of this name that none of this one's tasks would recover.
    pub fn is_strangers(&self, hidden: &str) -> bool {
        hidden.ends_with(Hidden::InProgress.suffix())
            && hidden.contains(&format!("{}-", self.task.component))
            && self.parse(hidden).is_none()
    }

    /// Recognises a hidden file of this series, or of a run without checkpoints, and gives its task.
    fn parse(&self, hidden: &str) -> Option<(FileName, Hidden, usize)> {
        let (path, purpose) = Hidden::ALL
            .into_iter()
            .find_map(|it| Some((hidden.strip_prefix('.')?.strip_suffix(it.suffix())?, it)))?;
        if path
            .split('#')
            .any(|part| part.is_empty() || part.starts_with('.'))
        {
            return None;
        }
        let (path, owner, task) = match self.task_in(path) {
            Some(task) => (path, "", task),
            None => {
                let (path, owner) = path.split_at(path.rfind('.')?);
                let task = owner[1..]
                    .strip_prefix(self.mark.as_ref()?)?
                    .strip_prefix('-')?;
                (path, owner, task.parse().ok()?)
            }
        };
        let name = FileName {
            path: path.replace('#', "/"),
            owner: owner.into(),
        };
        Some((name, purpose, task))
    }

    /// Which task wrote a file, if it has this sink's kind of name.
    fn task_in(&self, path: &str) -> Option<usize> {
        let name = path.rsplit('#').next()?;
        let middle = name
            .strip_prefix(&self.stem)?
            .strip_suffix(&self.extension)?;
        let [task, millis, random] = middle.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let ours = millis.parse::<u64>().is_ok() && u64::from_str_radix(random, 16).is_ok();
        task.parse().ok().filter(|_| ours)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(component: &str, index: usize, count: usize) -> Names {
        names_in(None, component, index, count)
    }

    fn names_in(series: Option<u64>, component: &str, index: usize, count: usize) -> Names {
        Names::new(
            "order_",
            "log",
            Task {
                component: component.into(),
                index,
                count,
            },
            series,
        )
        .unwrap()
    }

    #[test]
    fn each_leftover_falls_to_exactly_one_task_of_its_own_sink() {
        for old_task in 0..5 {
            let name = names("store", old_task, 5).next("a=1/b/");
            let hidden = name.hidden(Path::new(""), Hidden::InProgress);
            let hidden = hidden.to_str().unwrap();
            let heirs: Vec<_> = (0..2)
                .filter_map(|i| names("store", i, 2).leftover(hidden))
                .collect();
            assert_eq!(heirs, [(name, Hidden::InProgress)]);
            assert_eq!(names("stor", 0, 1).leftover(hidden), None);
            assert_eq!(
                names("store", 0, 1).leftover(&hidden.replace("a=1", "..")),
                None
            );
        }
    }

    #[test]
    fn a_series_knows_its_own_files_and_those_from_before_checkpoints() {
        let sinks = [(None, "x"), (Some(1), "x"), (Some(2), "x"), (Some(1), "z")];
        for writer in sinks {
            let name = names_in(writer.0, writer.1, 3, 4).next("day=1/");
            let hidden = name.hidden(Path::new(""), Hidden::InProgress);
            for (reader, task) in sinks.into_iter().flat_map(|it| [(it, 0), (it, 1)]) {
                let (names, hidden) = (
                    names_in(reader.0, reader.1, task, 2),
                    hidden.to_str().unwrap(),
                );
                let is_namesake = reader.1 == writer.1;
                let is_own = is_namesake && (reader.0 == writer.0 || writer.0.is_none());
                let expected = (is_own && task == 1).then(|| (name.clone(), Hidden::InProgress));
                assert_eq!(names.leftover(hidden), expected);
                assert_eq!(names.is_strangers(hidden), is_namesake && !is_own);
            }
        }
    }

    #[test]
    fn names_sort_in_the_order_they_were_made() {
        let names = names("store", 0, 1);
        let made: Vec<_> = (0..1000).map(|_| names.next("")).collect();
        assert!(made.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn prefixes_that_would_hide_or_move_a_file_are_refused() {
        for prefix in [".a", "_a", "../a", "a/b", "a:b", &"a".repeat(250)] {
            let task = Task {
                component: "store".into(),
                index: 0,
                count: 1,
            };
            assert!(Names::new(prefix, ".log", task, None).is_err(), "{prefix}");
        }
    }
}
