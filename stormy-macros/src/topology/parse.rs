//! Reads declarations and chains of edges.

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Token, bracketed, parenthesized, token};

use super::{Component, Edge, Grouping, GroupingKind, Pick, Source, Topology};
use crate::names;

const GROUPINGS: [&str; 9] = [
    "shuffle",
    "fields",
    "all",
    "global",
    "none",
    "direct",
    "local_or_shuffle",
    "partial_key",
    "custom",
];

impl Parse for Topology {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut topology = Self {
            components: Vec::new(),
            edges: Vec::new(),
        };
        while !input.is_empty() {
            if input.peek(syn::Ident) && input.peek2(syn::Ident) {
                topology.components.push(input.parse()?);
            } else if input.peek(syn::Ident)
                && (input.peek2(Token![=]) || input.peek2(token::Bracket))
            {
                let name: Ident = input.parse()?;
                return Err(Error::new(
                    name.span(),
                    format!("declare `{name}` as `spout {name}` or `bolt {name}`"),
                ));
            } else {
                chain(input, &mut topology)?;
            }
            if !input.is_empty() {
                input.parse::<Token![;]>()?;
            }
        }
        Ok(topology)
    }
}

impl Parse for Component {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let role: Ident = input.parse()?;
        if role != "spout" && role != "bolt" {
            return Err(names::unknown(
                "kind of component",
                &role,
                ["spout".into(), "bolt".into()],
            ));
        }
        let name: Ident = input.parse()?;
        let mut tasks = None;
        if input.peek(token::Bracket) {
            let content;
            bracketed!(content in input);
            if content.is_empty() {
                return Err(content.error("expected the number of tasks"));
            }
            tasks = Some(content.parse()?);
        }
        input.parse::<Token![=]>()?;
        let moves = input.parse::<Option<Token![move]>>()?.is_some();
        // Left as tokens, so that the compiler parses the expression and gives its own errors.
        let mut value = TokenStream::new();
        while !input.is_empty() && !input.peek(Token![;]) {
            if !value.is_empty() && starts_statement(input) {
                return Err(Error::new(
                    name.span(),
                    format!("the declaration of `{name}` needs a `;` at its end"),
                ));
            }
            value.extend([input.parse::<TokenTree>()?]);
        }
        if value.is_empty() {
            return Err(input.error(format!("expected the value of `{name}`")));
        }
        Ok(Self {
            is_spout: role == "spout",
            name,
            tasks,
            moves,
            value,
        })
    }
}

/// Whether a declaration or an edge starts here, as neither can inside an expression.
fn starts_statement(input: ParseStream) -> bool {
    let ahead = input.fork();
    let Ok(first) = ahead.parse::<TokenTree>() else {
        return false;
    };
    if matches!(&first, TokenTree::Ident(word) if word == "spout" || word == "bolt")
        && ahead.peek(syn::Ident)
    {
        return true;
    }
    ahead.parse::<Token![->]>().is_ok()
        && ahead
            .parse::<Ident>()
            .is_ok_and(|step| step == "select" || GROUPINGS.iter().any(|known| step == known))
}

fn chain(input: ParseStream, Topology { components, edges }: &mut Topology) -> syn::Result<()> {
    let mut sources = ends(input)?;
    loop {
        input.parse::<Token![->]>()?;
        let mut select = None;
        if input
            .fork()
            .parse::<Ident>()
            .is_ok_and(|word| word == "select")
            && input.peek2(token::Paren)
        {
            select = Some(arguments(&input.parse()?, input, Pick::parse)?);
            input.parse::<Token![->]>()?;
        }
        let grouping = grouping(input, components)?;
        if input.is_empty() || input.peek(Token![;]) {
            return Err(Error::new(
                grouping.name.span(),
                format!("`{grouping}` needs a bolt to lead to, as in `{grouping} -> name`"),
            ));
        }
        input.parse::<Token![->]>()?;
        let targets = ends(input)?;
        let is_last = !input.peek(Token![->]);
        for from in &sources {
            let edge = |to: &Source| Edge {
                // Anywhere but at the end of a chain, it is the stream that the next edge leaves.
                side: to.stream.clone().filter(|_| is_last),
                from: from.clone(),
                select: select.clone(),
                grouping: grouping.clone(),
                to: to.component.clone(),
            };
            edges.extend(targets.iter().map(edge));
        }
        if is_last {
            return Ok(());
        }
        sources = targets;
    }
}

/// One component, or several in brackets.
fn ends(input: ParseStream) -> syn::Result<Vec<Source>> {
    if !input.peek(token::Bracket) {
        return Ok(vec![input.parse()?]);
    }
    let content;
    bracketed!(content in input);
    if content.is_empty() {
        return Err(content.error("expected a component"));
    }
    Ok(Punctuated::<Source, Token![,]>::parse_terminated(&content)?
        .into_iter()
        .collect())
}

fn arguments<T>(
    step: &Ident,
    input: ParseStream,
    item: fn(ParseStream) -> syn::Result<T>,
) -> syn::Result<Vec<T>> {
    let missing = || {
        Error::new(
            step.span(),
            format!("`{step}` needs at least one field, as in `{step}(name)`"),
        )
    };
    if !input.peek(token::Paren) {
        return Err(missing());
    }
    let content;
    parenthesized!(content in input);
    let items = content.parse_terminated(item, Token![,])?;
    if items.is_empty() {
        Err(missing())
    } else {
        Ok(items.into_iter().collect())
    }
}

impl Parse for Source {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let component = names::parse(input)?;
        let stream = input
            .parse::<Option<Token![.]>>()?
            .map(|_| input.parse())
            .transpose()?;
        Ok(Self { component, stream })
    }
}

impl Parse for Pick {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let field = names::parse(input)?;
        let name = input
            .parse::<Option<Token![as]>>()?
            .map_or_else(|| Ok(field.clone()), |_| input.parse())?;
        Ok(Self { field, name })
    }
}

fn grouping(input: ParseStream, declared: &[Component]) -> syn::Result<Grouping> {
    let name: Ident = input.parse()?;
    let kind = match name.to_string().as_str() {
        "shuffle" | "local_or_shuffle" | "none" => GroupingKind::Shuffle,
        "all" => GroupingKind::All,
        "global" => GroupingKind::Global,
        "direct" => GroupingKind::Direct,
        "fields" => GroupingKind::Fields(arguments(&name, input, names::parse)?),
        "partial_key" => GroupingKind::PartialKey(arguments(&name, input, names::parse)?),
        "custom" => GroupingKind::Custom(closure(&name, input)?),
        _ if declared.iter().any(|component| component.name == name) => {
            return Err(Error::new(
                name.span(),
                format!("the edge into `{name}` needs a grouping, as in `-> shuffle -> {name}`"),
            ));
        }
        _ => {
            return Err(names::unknown(
                "grouping",
                &name,
                GROUPINGS.map(String::from),
            ));
        }
    };
    if input.peek(token::Paren) {
        return Err(Error::new(
            name.span(),
            format!("`{name}` takes no fields; `fields(..)` groups by them"),
        ));
    }
    Ok(Grouping { name, kind })
}

fn closure(custom: &Ident, input: ParseStream) -> syn::Result<TokenStream> {
    match input.parse() {
        Ok(TokenTree::Group(group)) if !group.stream().is_empty() => Ok(group.stream()),
        _ => Err(Error::new(
            custom.span(),
            "`custom` needs a closure, as in `custom(|tuple, tasks| 0)`",
        )),
    }
}
