//! The mistakes in a topology that can be told from its tokens. Only the first is reported, since one
//! wrong name or arrow would often look like several mistakes.

use proc_macro2::{Ident, Span};
use syn::Error;

use super::{Component, Edge, Topology};
use crate::names;

/// Checks the topology, and returns its components so that each comes after all that feed it.
pub(super) fn order(topology: &Topology) -> syn::Result<Vec<&Component>> {
    let Topology { components, edges } = topology;
    if components.is_empty() && edges.is_empty() {
        return Err(Error::new(
            Span::call_site(),
            "a topology needs at least one spout",
        ));
    }
    names::check_unique(
        "component",
        components.iter().map(|component| &component.name),
    )?;
    components.iter().try_for_each(check_tasks)?;
    edges
        .iter()
        .enumerate()
        .try_for_each(|(index, edge)| check_edge(edge, &edges[..index], topology))?;
    if let Some(Component { name, .. }) = components
        .iter()
        .find(|it| !it.is_spout && edges.iter().all(|edge| edge.to != it.name))
    {
        return Err(Error::new(
            name.span(),
            format!("bolt `{name}` has no input: no edge leads to it"),
        ));
    }
    let mut ordered = Vec::new();
    components
        .iter()
        .try_for_each(|component| place(component, topology, &mut ordered))?;
    Ok(ordered)
}

fn find<'a>(name: &Ident, topology: &'a Topology) -> syn::Result<&'a Component> {
    let declared = topology
        .components
        .iter()
        .map(|component| names::text(&component.name));
    topology
        .components
        .iter()
        .find(|component| component.name == *name)
        .ok_or_else(|| names::unknown("component", name, declared))
}

fn check_tasks(Component { name, tasks, .. }: &Component) -> syn::Result<()> {
    match tasks.clone().map(syn::parse2::<syn::LitInt>) {
        Some(Ok(count)) if count.base10_digits() == "0" => Err(Error::new(
            count.span(),
            format!("`{name}` has zero tasks, and needs at least one"),
        )),
        _ => Ok(()),
    }
}

fn check_edge(edge: &Edge, earlier: &[Edge], topology: &Topology) -> syn::Result<()> {
    let Edge {
        from,
        select,
        grouping,
        to,
        side,
    } = edge;
    if find(&from.component, topology)?.is_spout
        && let Some(stream) = from.stream.as_ref().filter(|stream| *stream == "errors")
    {
        return Err(Error::new(
            stream.span(),
            format!(
                "`{}` is a spout, and only bolts have the stream `errors`",
                from.component
            ),
        ));
    }
    if find(to, topology)?.is_spout {
        return Err(Error::new(
            to.span(),
            format!("`{to}` is a spout, so no edge can lead to it"),
        ));
    }
    if let Some(side) = side
        .as_ref()
        .filter(|&side| side != "left" && side != "right")
    {
        return Err(Error::new(
            side.span(),
            format!(
                "`{to}.{side}` names a stream, but no edge leaves it; a join's sides are `left` and `right`"
            ),
        ));
    }
    names::check_unique("field", select.iter().flatten().map(|pick| &pick.field))?;
    names::check_unique("field", select.iter().flatten().map(|pick| &pick.name))?;
    names::check_unique("field", grouping.fields())?;
    if let Some(picks) = select
        && let Some(unknown) = grouping
            .fields()
            .iter()
            .find(|field| picks.iter().all(|pick| pick.name != **field))
    {
        return Err(names::unknown(
            "field",
            unknown,
            picks.iter().map(|pick| names::text(&pick.name)),
        ));
    }
    if earlier.iter().any(|other| {
        other.from == *from && other.to == *to && other.side == *side && other.select == *select
    }) {
        return Err(Error::new(
            to.span(),
            format!("duplicate edge from `{from}` to `{to}`: each tuple would arrive twice"),
        ));
    }
    match path(to, &from.component, earlier, &mut Vec::new()) {
        Some(cycle) => Err(Error::new(
            to.span(),
            format!("this edge closes a cycle: `{cycle} -> {to}`"),
        )),
        None => Ok(()),
    }
}

/// A way along `edges` from one component to another, as in `a -> b -> c`.
fn path<'a>(
    from: &'a Ident,
    to: &Ident,
    edges: &'a [Edge],
    visited: &mut Vec<&'a Ident>,
) -> Option<String> {
    if from == to {
        return Some(names::text(to));
    }
    if visited.contains(&from) {
        return None;
    }
    visited.push(from);
    let rest = edges
        .iter()
        .filter(|edge| edge.from.component == *from)
        .find_map(|edge| path(&edge.to, to, edges, visited))?;
    Some(format!("{} -> {rest}", names::text(from)))
}

fn place<'a>(
    component: &'a Component,
    topology: &'a Topology,
    ordered: &mut Vec<&'a Component>,
) -> syn::Result<()> {
    if ordered.iter().all(|placed| placed.name != component.name) {
        for edge in topology
            .edges
            .iter()
            .filter(|edge| edge.to == component.name)
        {
            place(find(&edge.from.component, topology)?, topology, ordered)?;
        }
        ordered.push(component);
    }
    Ok(())
}
