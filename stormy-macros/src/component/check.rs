//! The mistakes in an attribute that can be told from its tokens.

use syn::Error;

use super::{Arguments, Key, Tuples};
use crate::names;

/// The struct of a stream with one of these names would clash with another generated struct.
const RESERVED: &[&str] = &["errors", "input", "output", "key", "streams"];

/// A key's fields are told apart by the bits of a `u64`.
const WIDEST_KEY: usize = 64;

pub(super) fn check(arguments: &Arguments) -> syn::Result<()> {
    let streams = arguments.streams.iter().map(|stream| &stream.tuples);
    for tuples in arguments
        .input
        .iter()
        .chain(&arguments.output)
        .chain(streams)
    {
        if let Tuples::Fields(fields) = tuples {
            names::check_unique("field", fields.iter().map(|field| &field.name))?;
        }
    }
    names::check_unique(
        "stream",
        arguments.streams.iter().map(|stream| &stream.name),
    )?;
    if let Some(stream) = arguments
        .streams
        .iter()
        .find(|stream| RESERVED.iter().any(|name| stream.name == name))
    {
        return Err(Error::new(
            stream.name.span(),
            format!("the stream name `{}` is reserved", stream.name),
        ));
    }
    if let (Some(direct), None) = (&arguments.direct, &arguments.output) {
        return Err(Error::new(
            direct.span(),
            "`direct` needs an `output(..)`; for a named stream write `stream(direct name(..))`",
        ));
    }
    arguments
        .key
        .as_ref()
        .map_or(Ok(()), |key| check_key(key, arguments))
}

fn check_key(key: &Key, arguments: &Arguments) -> syn::Result<()> {
    let Key { keyword, fields } = key;
    let Some(Tuples::Fields(input)) = &arguments.input else {
        return Err(Error::new(
            keyword.span(),
            format!("`{keyword}` names input fields, so it needs an `input(..)` that lists them"),
        ));
    };
    if !(1..=WIDEST_KEY).contains(&fields.len()) {
        return Err(Error::new(
            keyword.span(),
            format!("`{keyword}` needs from 1 to {WIDEST_KEY} fields"),
        ));
    }
    names::check_unique("key field", fields)?;
    if let Some(unknown) = fields
        .iter()
        .find(|name| input.iter().all(|field| field.name != **name))
    {
        return Err(names::unknown(
            "input field",
            unknown,
            input.iter().map(|field| names::text(&field.name)),
        ));
    }
    match &arguments.asynchronous {
        Some(word) if key.has_state() => Err(Error::new(
            word.span(),
            "a bolt with a `key` cannot be `async`: calls in progress would share a key's state",
        )),
        _ => Ok(()),
    }
}
