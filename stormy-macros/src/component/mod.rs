//! `#[spout]` and `#[bolt]`.

mod check;
mod fallback;
mod generate;
mod key;
mod parse;

use proc_macro2::{Ident, TokenStream};
use syn::{DeriveInput, Type};

use crate::schema::field::Field;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Spout,
    Bolt,
}

/// What the attribute says. Each argument keeps its keyword, for errors to point at.
#[derive(Default)]
struct Arguments {
    input: Option<Tuples>,
    output: Option<Tuples>,
    direct: Option<Ident>,
    streams: Vec<NamedStream>,
    key: Option<Key>,
    id: Option<Type>,
    asynchronous: Option<Ident>,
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
        code.extend(
            syn::Error::new(
                proc_macro2::Span::call_site(),
                "this attribute belongs on a struct",
            )
            .into_compile_error(),
        );
        return code;
    };
    let checked = parse::arguments(role, arguments, &item.generics)
        .and_then(|arguments| check::check(&arguments).map(|()| arguments));
    code.extend(match checked {
        Ok(arguments) => generate::generate(role, &item, &arguments),
        Err(error) => fallback::generate(role, &item, &error),
    });
    code
}
