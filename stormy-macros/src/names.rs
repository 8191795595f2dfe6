//! Names: reading them, hashing them, listing them, and suggesting the one that was meant.

use proc_macro2::{Ident, Literal, Span};
use syn::ext::IdentExt;
use syn::parse::ParseStream;

/// Reads a name. Storm's are strings, so one in quotes gets a message of its own.
pub fn parse(input: ParseStream) -> syn::Result<Ident> {
    match input.parse::<Option<syn::LitStr>>()? {
        Some(quoted) => Err(syn::Error::new(
            quoted.span(),
            format!("write the name `{}` without quotes", quoted.value()),
        )),
        None => input.parse(),
    }
}

/// The name as the user thinks of it, without `r#`.
pub fn text(name: &Ident) -> String {
    name.unraw().to_string()
}

/// Stands for a field's name in types, so that fields match across crates. It is 64-bit FNV-1a.
pub fn hash(name: &Ident) -> Literal {
    let hash = text(name)
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
    Literal::u64_unsuffixed(hash)
}

/// A span for generated code: errors in it point at `user`, and its locals are out of the user's sight.
pub fn at(user: Span) -> Span {
    Span::mixed_site().located_at(user)
}

pub fn join<'a>(names: impl IntoIterator<Item = &'a Ident>) -> String {
    names.into_iter().map(text).collect::<Vec<_>>().join(", ")
}

pub fn camel_case(name: &Ident) -> String {
    let capitalised = |word: &str| {
        word.chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(word.chars().skip(1))
            .collect::<String>()
    };
    text(name).split('_').map(capitalised).collect()
}

/// An error that `name` is not a `what`, with the near miss or else all the choices.
pub fn unknown(what: &str, name: &Ident, choices: impl IntoIterator<Item = String>) -> syn::Error {
    let (typed, choices) = (text(name), choices.into_iter().collect::<Vec<_>>());
    let distances = choices.iter().map(|choice| {
        (
            strsim::damerau_levenshtein(&typed.to_lowercase(), &choice.to_lowercase()),
            choice,
        )
    });
    let hint = match distances.min() {
        Some((distance, choice))
            if distance <= typed.len().div_ceil(3) && distance < typed.len() =>
        {
            format!("; did you mean `{choice}`?")
        }
        Some(_) => format!("; the choices are `{}`", choices.join("`, `")),
        None => String::new(),
    };
    syn::Error::new(name.span(), format!("unknown {what} `{typed}`{hint}"))
}

/// An error at the first of `names` that repeats an earlier one.
pub fn check_unique<'a>(what: &str, names: impl IntoIterator<Item = &'a Ident>) -> syn::Result<()> {
    let mut seen = std::collections::HashSet::new();
    match names.into_iter().find(|name| !seen.insert(text(name))) {
        Some(name) => Err(syn::Error::new(
            name.span(),
            format!("duplicate {what} `{}`", text(name)),
        )),
        None => Ok(()),
    }
}
