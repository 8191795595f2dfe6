//! Generates an edge as a chain of method calls, each of which checks one thing at the user's token.
//!
//! Checks are functions rather than closures where they can be: the compiler's work for each closure
//! grows with the size of the function around it, which makes a large topology quadratic.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::parse_quote;

use super::generate::{graph_local, node_local};
use super::{Edge, GroupingKind, Pick};
use crate::names::{self, at};
use crate::schema::field::{Field, Kind};
use crate::schema::{Schema, generics};

/// The struct for each list of selected names. Edges that select alike share one, so that they can
/// feed a bolt that takes whole tuples.
pub(super) type Selections = BTreeMap<String, Schema>;

/// Generates all the edges into one bolt.
pub(super) fn generate(inputs: &[&Edge], selections: &mut Selections) -> TokenStream {
    let join = Ident::new("join", Span::mixed_site());
    // Only one edge is blamed: the first that scatters keys, or else the first that differs.
    let scatters = inputs.iter().position(|edge| route(edge).is_none());
    let differs = inputs
        .iter()
        .position(|edge| route(edge) != route(inputs[0]));
    let edges = inputs.iter().enumerate().map(|(index, edge)| {
        let key_check = match (scatters, differs) {
            (None, Some(odd)) if odd == index => has_no_key(edge, inputs[0]),
            (_, None) | (Some(_), _) if scatters.unwrap_or(0) == index => keeps_keys_together(edge),
            _ => TokenStream::new(),
        };
        let (source, mode_check, grouping) = (source(edge), has_mode(edge), grouping(edge));
        let select = edge.select.as_ref().map(|picks| select(picks, selections));
        let field_check = has_fields(edge.grouping.fields().iter());
        let (span, graph, node) = (at(edge.to.span()), graph_local(edge.to.span()), node_local(&edge.to));
        let side = edge.side.iter();
        let label = edge.grouping.to_string();
        quote_spanned!(span=> {
            #(let #node = #join.#side();)*
            #source #mode_check #select #field_check.suits_input(&#node).pass() #key_check #grouping.feed(&#node, #label, &mut #graph);
        })
    });
    let is_join = is_join(inputs).into_iter();
    quote!(#(let #join = #is_join;)* #(#edges)*)
}

/// If an edge ends at a side, checks once that the bolt is a join and that the other side has an edge too.
fn is_join(inputs: &[&Edge]) -> Option<TokenStream> {
    let (to, side) = inputs
        .iter()
        .find_map(|edge| Some((&edge.to, edge.side.as_ref()?)))?;
    // An edge that names no side may be meant for the other one, and gets its own error.
    let is_lopsided = inputs.iter().all(|edge| edge.side.as_ref() == Some(side));
    let both_sides = is_lopsided.then(|| {
        let (span, other) = (
            at(side.span()),
            if side == "left" { "right" } else { "left" },
        );
        let message = format!("`{to}.{side}` has an edge, but none leads to `{to}.{other}`");
        let check = expect(&quote!(()), &message, "a join needs both sides", span);
        quote_spanned!(span=> .has_both_sides(#check))
    });
    let node = node_local(to);
    Some(quote_spanned!(at(to.span())=> ::stormy::__private::join(&#node).pass() #both_sides))
}

/// Equal for edges that send every key to the same task, and for those that keep no key together.
fn route(edge: &Edge) -> Option<BTreeSet<String>> {
    matches!(
        edge.grouping.kind,
        GroupingKind::Fields(_) | GroupingKind::Global
    )
    .then(|| edge.grouping.fields().iter().map(names::text).collect())
}

fn source(edge: &Edge) -> TokenStream {
    let node = node_local(&edge.from.component);
    match &edge.from.stream {
        None => {
            quote_spanned!(node.span()=> ::stormy::__private::has_output(&#node).pass().output())
        }
        Some(stream) => {
            let text = names::text(stream);
            quote_spanned!(at(stream.span())=> #node.stream(#text, |streams| ::stormy::__private::type_of(&streams.#stream)).port())
        }
    }
}

/// A function that fails to compile, with this message, unless it is given a `PhantomData` of `expected`.
fn expect(expected: &TokenStream, message: &str, label: &str, span: Span) -> TokenStream {
    quote_spanned! {span=> {
        #[diagnostic::on_unimplemented(message = #message, label = #label)]
        trait Fits {}
        #[diagnostic::do_not_recommend]
        impl Fits for #expected {}
        fn edge<T: Fits>(_: ::core::marker::PhantomData<T>) {}
        edge
    }}
}

fn has_mode(Edge { from, grouping, .. }: &Edge) -> TokenStream {
    let span = at(grouping.name.span());
    let check = if matches!(grouping.kind, GroupingKind::Direct) {
        let message = format!(
            "`{from}` is not declared `direct`, so its emits name no task for a `direct` edge"
        );
        expect(
            &quote!(::stormy::Direct),
            &message,
            "use another grouping, or declare the stream `direct`",
            span,
        )
    } else {
        let message = format!(
            "`{from}` is declared `direct`, so its edges must be `direct`, not `{grouping}`"
        );
        expect(
            &quote!(::stormy::Grouped),
            &message,
            "its emits already name their task",
            span,
        )
    };
    quote_spanned!(span=> .has_mode(#check))
}

fn has_fields<'a>(fields: impl Iterator<Item = &'a Ident>) -> TokenStream {
    let check =
        |field: &Ident| quote_spanned!(at(field.span())=> .has_field(|tuple| &tuple.#field).pass());
    fields.map(check).collect()
}

fn select(picks: &[Pick], selections: &mut Selections) -> TokenStream {
    let (sources, span) = (
        picks.iter().map(|pick| &pick.field).collect::<Vec<_>>(),
        at(picks[0].field.span()),
    );
    let number = selections.len();
    let schema = selections
        .entry(names::join(picks.iter().map(|pick| &pick.name)))
        .or_insert_with(|| selection(picks, number));
    let parameters = generics::names(&schema.generics);
    let projection = schema.projection(
        &quote!(Select<#(#parameters),*>),
        &sources,
        "this edge selects",
    );
    let (field_check, unknown) = (
        has_fields(sources.iter().copied()),
        parameters.iter().map(|_| quote!(_)),
    );
    quote_spanned! {span=> #field_check.select({
        struct Select<#(#parameters: ?Sized),*>(#(::core::marker::PhantomData<#parameters>),*);
        #projection
        ::core::marker::PhantomData::<Select<#(#unknown),*>>
    })}
}

fn selection(picks: &[Pick], number: usize) -> Schema {
    let parameters: Vec<_> = (0..picks.len())
        .map(|index| format_ident!("Field{index}"))
        .collect();
    let field = |(pick, ty): (&Pick, &Ident)| {
        let mut name = pick.name.clone();
        name.set_span(Span::call_site());
        Field::new(name, Kind::Generic(parse_quote!(#ty)))
    };
    let name = if number == 0 {
        format_ident!("SelectedFields")
    } else {
        format_ident!("SelectedFields{}", number + 1)
    };
    Schema::new(
        name,
        picks.iter().zip(&parameters).map(field).collect(),
        &parse_quote!(<#(#parameters: ::stormy::Field + ?Sized),*>),
    )
}

fn keeps_keys_together(edge: &Edge) -> TokenStream {
    let check = |token: &Ident, means: TokenStream| {
        let (span, node) = (at(token.span()), node_local(&edge.to));
        let mut label = token.clone();
        label.set_span(span);
        quote_spanned! {span=> .suits_key(&#node, {
            #[allow(non_camel_case_types)]
            struct #label {}
            impl ::stormy::__private::Label for #label {
                type Means = ::stormy::__private::#means;
            }
            ::stormy::__private::allows::<#label, _>
        }).pass()}
    };
    match &edge.grouping.kind {
        GroupingKind::Global => TokenStream::new(),
        GroupingKind::Fields(fields) => fields
            .iter()
            .map(|field| (field, names::hash(field)))
            .map(|(field, hash)| check(field, quote!(By<#hash>)))
            .collect(),
        _ => check(&edge.grouping.name, quote!(Scatter)),
    }
}

fn has_no_key(edge: &Edge, first: &Edge) -> TokenStream {
    let (span, node) = (at(edge.grouping.name.span()), node_local(&edge.to));
    let message = format!(
        "bolt `{}` has a key, so its edges must route alike, but one is `{}` and this one is `{}`",
        names::text(&edge.to),
        first.grouping,
        edge.grouping
    );
    let check = expect(
        &quote!(::stormy::__private::AnyRouting),
        &message,
        "one key could reach two tasks",
        span,
    );
    quote_spanned!(span=> .suits_key(&#node, #check).pass())
}

fn grouping(edge: &Edge) -> TokenStream {
    let span = at(edge.grouping.name.span());
    let hashes = edge.grouping.fields().iter().map(hash_field);
    let feed = quote_spanned!(span=> |tuple, hasher| { #(#hashes)* });
    match &edge.grouping.kind {
        GroupingKind::Shuffle => quote_spanned!(span=> .shuffle()),
        GroupingKind::All => quote_spanned!(span=> .all()),
        GroupingKind::Global | GroupingKind::Direct => quote_spanned!(span=> .one()),
        GroupingKind::Fields(fields) => {
            let (node, texts) = (node_local(&edge.to), fields.iter().map(names::text));
            quote_spanned!(span=> .fields(&#node, &[#(#texts),*], #feed))
        }
        GroupingKind::PartialKey(_) => quote_spanned!(span=> .partial_key(#feed)),
        GroupingKind::Custom(choose) => {
            quote_spanned!(span=> .custom(#choose).chooses_tasks().pass())
        }
    }
}

fn hash_field(field: &Ident) -> TokenStream {
    let message = format!(
        "cannot group by the field `{}`: `{{Self}}` cannot be hashed",
        names::text(field)
    );
    quote_spanned! {at(field.span())=> {
        #[diagnostic::on_unimplemented(message = #message, label = "its type is not `Hash`")]
        trait Hashable<K> {
            fn feed(&self, hasher: &mut ::stormy::__private::KeyHasher);
        }
        #[diagnostic::do_not_recommend]
        impl<T, K: ::stormy::__private::CanGroup<T>> Hashable<K> for T {
            #[inline(always)]
            fn feed(&self, hasher: &mut ::stormy::__private::KeyHasher) {
                K::feed(self, hasher);
            }
        }
        #[inline(always)]
        fn group_by<K, T: Hashable<K>>(hasher: &mut ::stormy::__private::FieldHasher<K>, value: &T) {
            Hashable::feed(value, &mut hasher.0);
        }
        group_by(hasher, &tuple.#field);
    }}
}
