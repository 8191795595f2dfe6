//! Kafka's rule for topic names.

use stormy::Result;

pub(crate) fn validate(name: &str) -> Result<()> {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if (1..=249).contains(&name.len()) && name.bytes().all(legal) && !matches!(name, "." | "..") {
        return Ok(());
    }
    let shown: String = name.chars().take(260).collect();
    Err(format!(
        "{shown:?} is not a Kafka topic name: use 1 to 249 letters, digits, '.', '_' or '-'"
    )
    .into())
}
