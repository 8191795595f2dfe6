//! The mistakes in an attribute that can be told from its tokens.

use syn::Error;

use super::{Arguments, Key, Saving, Tuples};
use crate::names;
use crate::schema::field::Field;
use proc_macro2::Ident;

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
    let sides = if arguments.left.is_some() {
        &["left", "right"][..]
    } else {
        &[]
    };
    let reserved = RESERVED.iter().chain(arguments.late_streams()).chain(sides);
    if let Some(stream) = arguments
        .streams
        .iter()
        .find(|stream| reserved.clone().any(|name| stream.name == name))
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
    if let Some(Saving::Fields(fields)) = &arguments.saving {
        names::check_unique("field", fields)?;
    }
    check_join(arguments)?;
    check_time(arguments)?;
    arguments
        .key
        .as_ref()
        .map_or(Ok(()), |key| check_key(key, arguments))
}

/// Each list of fields that a bolt reads, and what a message calls one of them.
fn inputs(arguments: &Arguments) -> Vec<(String, &[Field])> {
    match &arguments.input {
        Some(Tuples::Fields(fields)) => vec![("input field".into(), fields)],
        _ => arguments
            .sides()
            .map(|side| (format!("{} field", side.keyword), &side.fields[..]))
            .collect(),
    }
}

fn find<'a>(what: &str, name: &Ident, fields: &'a [Field]) -> syn::Result<&'a Field> {
    let declared = fields.iter().map(|field| names::text(&field.name));
    fields
        .iter()
        .find(|field| field.name == *name)
        .ok_or_else(|| names::unknown(what, name, declared))
}

fn check_join(arguments: &Arguments) -> syn::Result<()> {
    let Some(first) = arguments.sides().next() else {
        return Ok(());
    };
    for side in arguments.sides() {
        names::check_unique("field", side.fields.iter().map(|field| &field.name))?;
    }
    let fault = if arguments.sides().count() == 1 {
        "a join needs both a `left(..)` and a `right(..)`"
    } else if arguments.input.is_some() {
        "a join reads its `left(..)` and `right(..)`, and has no `input`"
    } else if !arguments.key.as_ref().is_some_and(Key::has_state) {
        "a join needs a `key(..)` that both sides have"
    } else if arguments.window.is_none() {
        "a join needs `window(field)` to go by event time, or `window` to go by arrival"
    } else {
        return Ok(());
    };
    Err(Error::new(first.keyword.span(), fault))
}

fn check_time(arguments: &Arguments) -> syn::Result<()> {
    if let Some(time) = &arguments.event_time {
        let fault = |fault| Err(Error::new(time.span(), fault));
        match &arguments.output {
            None => {
                return fault("`event_time` names a field of the `output(..)`, and there is none");
            }
            _ if arguments.window.is_some() => {
                return fault(
                    "a bolt with a `window` passes time on by itself, so it has no `event_time`",
                );
            }
            _ if arguments.asynchronous.is_some() && arguments.input.is_some() => {
                return fault(
                    "an `async` bolt cannot have an `event_time`; put it on the component before or after",
                );
            }
            Some(Tuples::Fields(fields)) => _ = find("output field", time, fields)?,
            Some(Tuples::Schema(_)) => {}
        }
    }
    let Some(window) = &arguments.window else {
        return Ok(());
    };
    let ordered_by = arguments
        .key
        .iter()
        .filter(|key| !key.has_state())
        .map(|key| &key.keyword);
    if let Some(word) = arguments.asynchronous.iter().chain(ordered_by).next() {
        return Err(Error::new(
            word.span(),
            format!("a bolt with a `window` cannot be `{word}`"),
        ));
    }
    if let Some(time) = &window.time {
        for (what, fields) in inputs(arguments) {
            find(&what, time, fields)?;
        }
    }
    Ok(())
}

fn check_key(key: &Key, arguments: &Arguments) -> syn::Result<()> {
    let (Key { keyword, fields }, inputs) = (key, inputs(arguments));
    if inputs.is_empty() {
        return Err(Error::new(
            keyword.span(),
            format!("`{keyword}` names input fields, so it needs an `input(..)` that lists them"),
        ));
    }
    if !(1..=WIDEST_KEY).contains(&fields.len()) {
        return Err(Error::new(
            keyword.span(),
            format!("`{keyword}` needs from 1 to {WIDEST_KEY} fields"),
        ));
    }
    names::check_unique("key field", fields)?;
    for name in fields {
        let types = inputs
            .iter()
            .map(|(what, fields)| find(what, name, fields).map(Field::type_name));
        if let [left, right] = &types.collect::<syn::Result<Vec<_>>>()?[..]
            && left != right
        {
            return Err(Error::new(
                name.span(),
                format!("the key `{name}` is `{left}` on the left, but `{right}` on the right"),
            ));
        }
    }
    match &arguments.asynchronous {
        Some(word) if key.has_state() => Err(Error::new(
            word.span(),
            "a bolt with a `key` cannot be `async`: calls in progress would share a key's state",
        )),
        _ => Ok(()),
    }
}
