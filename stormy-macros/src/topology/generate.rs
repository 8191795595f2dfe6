//! Generates the block that builds a topology.

use std::collections::BTreeMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use super::{Component, Topology, edge};
use crate::names;

pub(super) fn graph_local(at: Span) -> Ident {
    Ident::new("graph", names::at(at))
}

/// The local that holds a component, which errors show as `name` does.
pub(super) fn node_local(name: &Ident) -> Ident {
    format_ident!("_node_{}", name, span = names::at(name.span()))
}

pub(super) fn generate(topology: &Topology, order: &[&Component]) -> TokenStream {
    let rank = |name: &Ident| {
        order
            .iter()
            .position(|component| component.name == *name)
            .expect("ordered")
    };
    let declarations = topology
        .components
        .iter()
        .map(|component| declaration(component, rank(&component.name)));
    // Upstream edges come first, since a generic bolt learns its types from them.
    let mut selections = BTreeMap::new();
    let edges_into = |component: &&Component| {
        let inputs: Vec<_> = topology
            .edges
            .iter()
            .filter(|edge| edge.to == component.name)
            .collect();
        edge::generate(&inputs, &mut selections)
    };
    let edges: Vec<_> = order.iter().map(edges_into).collect();
    let selections = selections.into_values().map(|selection| {
        selection.define(
            &syn::Visibility::Inherited,
            "The fields that an edge selects.",
        )
    });
    let graph = graph_local(Span::call_site());
    quote!({
        #(#selections)*
        let mut #graph = ::stormy::__private::Graph::default();
        #(#declarations)*
        #(#edges)*
        #graph.finish()
    })
}

/// Keeps the declarations beside the error, so that the imports which they use are not called unused.
pub(super) fn faulty(topology: &Topology, error: &syn::Error) -> TokenStream {
    let declarations = topology.components.iter().map(|it| declaration(it, 0));
    let (graph, error) = (graph_local(Span::call_site()), error.to_compile_error());
    quote!({
        let mut #graph = ::stormy::__private::Graph::default();
        #(#declarations)*
        #error
    })
}

fn declaration(component: &Component, rank: usize) -> TokenStream {
    let Component {
        is_spout,
        name,
        tasks,
        moves,
        value,
    } = component;
    let (span, text) = (names::at(name.span()), names::text(name));
    let (graph, node) = (graph_local(name.span()), node_local(name));
    let role = Ident::new(if *is_spout { "AsSpout" } else { "AsBolt" }, span);
    let is_declared_so = Ident::new(if *is_spout { "spout" } else { "bolt" }, span);
    let moves = moves.then(|| quote!(move));
    let instances = match tasks {
        None => quote_spanned!(span=> ::stormy::__private::Instances::one(#value)),
        Some(tasks) => {
            quote_spanned!(span=> ::stormy::__private::Instances::many(#tasks, #moves || {
                let component = #value;
                ::core::result::Result::Ok(component)
            }))
        }
    };
    quote_spanned! {span=>
        let #node = {
            let instances = #instances;
            let instances = ::stormy::__private::#is_declared_so(instances).pass();
            let instances = ::stormy::__private::runs(instances).pass();
            #graph.declare(::stormy::__private::#role, #text, #rank, instances)
        };
    }
}
