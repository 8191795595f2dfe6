//! `#[spout]` and `#[bolt]`.

mod bolt;
mod check;
mod fallback;
mod generate;
mod key;
mod parse;
mod saving;
mod time;

use proc_macro2::{Ident, TokenStream};
use syn::{DeriveInput, Type};

use crate::schema::field::Field;
use crate::schema::vet;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Spout,
    Bolt,
}

/// What the attribute says. Each argument keeps its keyword, for errors to point at.
#[derive(Default)]
struct Arguments {
    input: Option<Tuples>,
    left: Option<Side>,
    right: Option<Side>,
    output: Option<Tuples>,
    direct: Option<Ident>,
    streams: Vec<NamedStream>,
    key: Option<Key>,
    id: Option<Type>,
    asynchronous: Option<Ident>,
    window: Option<Window>,
    event_time: Option<Ident>,
    saving: Option<Saving>,
}

/// One of a join's inputs.
struct Side {
    keyword: Ident,
    fields: Vec<Field>,
}

struct Window {
    time: Option<Ident>,
}

enum Saving {
    /// `checkpoint`
    Custom(Ident),
    /// `state(field, ..)`
    Fields(Vec<Ident>),
}

impl Arguments {
    fn fields_mut(&mut self) -> impl Iterator<Item = &mut Field> {
        let streams = self.streams.iter_mut().map(|stream| &mut stream.tuples);
        let all = self.input.iter_mut().chain(&mut self.output).chain(streams);
        all.flat_map(|tuples| match tuples {
            Tuples::Fields(fields) => &mut fields[..],
            Tuples::Schema(_) => &mut [],
        })
        .chain(
            self.left
                .iter_mut()
                .chain(&mut self.right)
                .flat_map(|side| &mut side.fields),
        )
    }

    fn sides(&self) -> impl Iterator<Item = &Side> {
        self.left.iter().chain(&self.right)
    }

    /// The streams that the runtime adds for tuples that come too late.
    fn late_streams(&self) -> &'static [&'static str] {
        match (&self.window, &self.left) {
            (None, _) => &[],
            (Some(_), None) => &["late"],
            (Some(_), Some(_)) => &["late_left", "late_right"],
        }
    }
}

enum Tuples {
    /// `(name: Type, ..)`
    Fields(Vec<Field>),
    /// `= Type`
    Schema(Box<Type>),
}

struct NamedStream {
    name: Ident,
    direct: bool,
    tuples: Tuples,
}

struct Key {
    /// `key` or `ordered_by`.
    keyword: Ident,
    fields: Vec<Ident>,
}

impl Key {
    fn has_state(&self) -> bool {
        self.keyword == "key"
    }
}

pub fn expand(role: Role, arguments: TokenStream, mut code: TokenStream) -> TokenStream {
    let Ok(item) = syn::parse2::<DeriveInput>(code.clone()) else {
        code.extend(fallback::misplaced(role, code.clone()));
        return code;
    };
    let checked = parse::arguments(role, arguments, &item.generics)
        .and_then(|arguments| check::check(&arguments).map(|()| arguments));
    code.extend(match checked {
        Ok(mut arguments) => {
            let mut code = vet::vet(&item.ident, arguments.fields_mut(), &item.generics);
            code.extend(generate::generate(role, &item, &arguments));
            code
        }
        Err(error) => fallback::generate(role, &item, &error),
    });
    code
}
