//! Foresees whether Redis would refuse an increment or a push.
//!
//! With checkpoints such a write is applied in a commit, when its tuple can no longer be rejected.

use std::str::FromStr;

use redis::Value;

use super::template::{Template, Texts};
use crate::client::Batch;
use crate::error::describe;

impl Template {
    /// Adds a read of what the write would change.
    pub(super) fn push_probe(&self, texts: &Texts, batch: &mut Batch) {
        let verb = match self.verb {
            "RPUSH" => "LLEN",
            "ZINCRBY" => "ZSCORE",
            "HINCRBY" | "HINCRBYFLOAT" => "HGET",
            _ => "GET",
        };
        let (key, member) = self.place.locate(texts);
        batch.push(&[verb.as_bytes(), key], &[key]);
        member.into_iter().for_each(|member| batch.argument(member));
    }

    /// Why the write would be refused, given the probe's reply. `Nil` stands for an empty place.
    pub(super) fn objection(&self, texts: &Texts, found: &Value) -> Option<String> {
        let stored = match found {
            Value::ServerError(refusal) if refusal.code() == "WRONGTYPE" => {
                return Some(describe(refusal));
            }
            Value::BulkString(stored) => stored.as_slice(),
            _ => b"0",
        };
        let amount = texts.get(1);
        let float_sum = || Some(parse::<f64>(stored)? + parse::<f64>(amount)?);
        let fits = match self.verb {
            "RPUSH" => true,
            "ZINCRBY" => float_sum().is_some_and(|sum| !sum.is_nan()),
            "INCRBYFLOAT" | "HINCRBYFLOAT" => float_sum().is_some_and(f64::is_finite),
            _ => (parse::<i64>(stored).zip(parse(amount)))
                .is_some_and(|(stored, amount)| stored.checked_add(amount).is_some()),
        };
        let stored = stored[..stored.len().min(80)].escape_ascii();
        (!fits).then(|| format!("Redis cannot add {} to `{stored}`", amount.escape_ascii()))
    }
}

pub(super) fn parse<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
