//! Reads the arguments of the attribute.

use proc_macro2::{Ident, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Generics, Token, Type, parenthesized, token};

use super::{Arguments, Key, NamedStream, Role, Saving, Side, Tuples, Window};
use crate::names;
use crate::schema::field::{Field, Kind, as_ident, bare, inside_option};
use crate::schema::generics::is_field_parameter;

const SPOUT: &[&str] = &[
    "output",
    "stream",
    "direct",
    "id",
    "async",
    "event_time",
    "state",
    "checkpoint",
];
const BOLT: &[&str] = &[
    "input",
    "output",
    "stream",
    "direct",
    "key",
    "ordered_by",
    "async",
    "window",
    "left",
    "right",
    "event_time",
    "state",
    "checkpoint",
];

pub(super) fn arguments(
    role: Role,
    tokens: TokenStream,
    generics: &Generics,
) -> syn::Result<Arguments> {
    let mut arguments = Arguments::default();
    (|input: ParseStream| {
        separated(input, |input| {
            argument(input, role, generics, &mut arguments)
        })
    })
    .parse2(tokens)?;
    Ok(arguments)
}

fn separated<T>(
    input: ParseStream,
    mut item: impl FnMut(ParseStream) -> syn::Result<T>,
) -> syn::Result<Vec<T>> {
    let mut items = Vec::new();
    while !input.is_empty() {
        items.push(item(input)?);
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(items)
}

fn list<T>(
    input: ParseStream,
    item: impl FnMut(ParseStream) -> syn::Result<T>,
) -> syn::Result<Vec<T>> {
    let content;
    parenthesized!(content in input);
    separated(&content, item)
}

fn argument(
    input: ParseStream,
    role: Role,
    generics: &Generics,
    arguments: &mut Arguments,
) -> syn::Result<()> {
    let keyword = Ident::parse_any(input)?;
    let (what, known) = if role == Role::Spout {
        ("spout argument", SPOUT)
    } else {
        ("bolt argument", BOLT)
    };
    let repeated = match known.iter().find(|known| keyword == known).copied() {
        Some("input") => arguments.input.replace(tuples(input, generics)?).is_some(),
        Some("output") => arguments.output.replace(tuples(input, generics)?).is_some(),
        Some("direct") => arguments.direct.replace(keyword.clone()).is_some(),
        Some("async") => arguments.asynchronous.replace(keyword.clone()).is_some(),
        Some("id") => arguments
            .id
            .replace(input.parse::<Token![=]>().and_then(|_| input.parse())?)
            .is_some(),
        Some("key" | "ordered_by") => arguments
            .key
            .replace(Key {
                keyword: keyword.clone(),
                fields: list(input, names::parse)?,
            })
            .is_some(),
        Some(side @ ("left" | "right")) => {
            let fields = list(input, |input| field(input, generics))?;
            let place = if side == "left" {
                &mut arguments.left
            } else {
                &mut arguments.right
            };
            place
                .replace(Side {
                    keyword: keyword.clone(),
                    fields,
                })
                .is_some()
        }
        Some("window") => {
            let time = input
                .peek(token::Paren)
                .then(|| time_field(&keyword, input))
                .transpose()?;
            arguments.window.replace(Window { time }).is_some()
        }
        Some("event_time") => arguments
            .event_time
            .replace(time_field(&keyword, input)?)
            .is_some(),
        Some("state" | "checkpoint") if arguments.saving.is_some() => {
            return Err(Error::new(
                keyword.span(),
                "a component has one `state(..)` or one `checkpoint`",
            ));
        }
        Some("state") => arguments
            .saving
            .replace(Saving::Fields(list(input, names::parse)?))
            .is_some(),
        Some("checkpoint") => arguments
            .saving
            .replace(Saving::Custom(keyword.clone()))
            .is_some(),
        Some(_) => {
            arguments
                .streams
                .extend(list(input, |input| named_stream(input, generics))?);
            false
        }
        None => {
            return Err(names::unknown(
                what,
                &keyword,
                known.iter().map(ToString::to_string),
            ));
        }
    };
    if repeated {
        Err(Error::new(
            keyword.span(),
            format!("duplicate argument `{keyword}`"),
        ))
    } else {
        Ok(())
    }
}

fn time_field(keyword: &Ident, input: ParseStream) -> syn::Result<Ident> {
    let fields = if input.peek(token::Paren) {
        list(input, names::parse)?
    } else {
        Vec::new()
    };
    let [field] = <[Ident; 1]>::try_from(fields).map_err(|_| {
        Error::new(
            keyword.span(),
            format!("`{keyword}(..)` names the one field that has the time"),
        )
    })?;
    Ok(field)
}

fn named_stream(input: ParseStream, generics: &Generics) -> syn::Result<NamedStream> {
    let mut name = names::parse(input)?;
    let direct = name == "direct" && input.peek(syn::Ident);
    if direct {
        name = input.parse()?;
    }
    Ok(NamedStream {
        name,
        direct,
        tuples: tuples(input, generics)?,
    })
}

fn tuples(input: ParseStream, generics: &Generics) -> syn::Result<Tuples> {
    if input.parse::<Option<Token![=]>>()?.is_some() {
        return Ok(Tuples::Schema(input.parse()?));
    }
    list(input, |input| field(input, generics)).map(Tuples::Fields)
}

fn field(input: ParseStream, generics: &Generics) -> syn::Result<Field> {
    let attributes = Attribute::parse_outer(input)?;
    let name = names::parse(input)?;
    if input.parse::<Option<Token![:]>>()?.is_none() {
        return Err(Error::new(
            name.span(),
            format!("the field `{name}` needs a type, as in `{name}: str`"),
        ));
    }
    let ty: Type = input.parse()?;
    if let Type::Reference(reference) = bare(inside_option(&ty).unwrap_or(&ty))
        && reference
            .lifetime
            .as_ref()
            .is_none_or(|lifetime| lifetime.ident != "static")
    {
        return Err(Error::new(
            reference.and_token.span,
            format!("declare the field `{name}` without `&`: text is borrowed for you"),
        ));
    }
    let kind = Kind::text(&ty)
        .or_else(|| Kind::optional_text(inside_option(&ty)?))
        .unwrap_or_else(|| {
            if as_ident(&ty).is_some_and(|name| is_field_parameter(name, generics)) {
                Kind::Generic(ty)
            } else {
                Kind::Value(ty)
            }
        });
    Ok(Field {
        attributes,
        ..Field::new(name, kind)
    })
}
