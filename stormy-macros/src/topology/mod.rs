//! `topology!`.

mod check;
mod edge;
mod generate;
mod parse;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::names;

struct Topology {
    components: Vec<Component>,
    edges: Vec<Edge>,
}

struct Component {
    is_spout: bool,
    name: Ident,
    tasks: Option<TokenStream>,
    /// Whether the expression takes the locals that it uses, rather than borrowing them.
    moves: bool,
    value: TokenStream,
}

#[derive(Clone)]
struct Edge {
    from: Source,
    select: Option<Vec<Pick>>,
    grouping: Grouping,
    to: Ident,
    /// `left` or `right`, if it ends at a join.
    side: Option<Ident>,
}

#[derive(Clone, PartialEq)]
struct Source {
    component: Ident,
    stream: Option<Ident>,
}

/// `field` or `field as name`.
#[derive(Clone, PartialEq)]
struct Pick {
    field: Ident,
    name: Ident,
}

#[derive(Clone)]
struct Grouping {
    name: Ident,
    kind: GroupingKind,
}

#[derive(Clone)]
enum GroupingKind {
    /// `shuffle`, `local_or_shuffle` and `none`.
    Shuffle,
    All,
    Global,
    Direct,
    Fields(Vec<Ident>),
    PartialKey(Vec<Ident>),
    Custom(TokenStream),
}

impl Grouping {
    fn fields(&self) -> &[Ident] {
        match &self.kind {
            GroupingKind::Fields(fields) | GroupingKind::PartialKey(fields) => fields,
            _ => &[],
        }
    }
}

impl std::fmt::Display for Grouping {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.fields() {
            [] => write!(f, "{}", self.name),
            fields => write!(f, "{}({})", self.name, names::join(fields)),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&names::text(&self.component))?;
        self.stream
            .iter()
            .try_for_each(|stream| write!(f, ".{}", names::text(stream)))
    }
}

pub fn expand(input: TokenStream) -> TokenStream {
    let generated = syn::parse2(input).map(|topology| match check::order(&topology) {
        Ok(order) => generate::generate(&topology, &order),
        Err(error) => generate::faulty(&topology, &error),
    });
    generated.unwrap_or_else(|error| {
        // An empty topology keeps the calls that follow the macro from adding errors.
        let error = error.into_compile_error();
        quote!({ #error ::stormy::__private::Graph::default().finish() })
    })
}
