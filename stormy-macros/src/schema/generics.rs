//! Carries a component's generics over to the structs generated for it.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericParam, Generics, TypeParamBound, WherePredicate, parse_quote};

use super::field::{Field, Kind, as_ident};

pub fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

fn name_of(parameter: &GenericParam) -> &Ident {
    match parameter {
        GenericParam::Lifetime(parameter) => &parameter.lifetime.ident,
        GenericParam::Type(parameter) => &parameter.ident,
        GenericParam::Const(parameter) => &parameter.ident,
    }
}

pub fn names(generics: &Generics) -> Vec<&Ident> {
    generics.params.iter().map(name_of).collect()
}

pub fn parameters(generics: &Generics) -> TokenStream {
    let parameters = generics.params.iter();
    quote!(#(#parameters,)*)
}

pub fn bounds(generics: &Generics) -> TokenStream {
    let predicates = generics
        .where_clause
        .iter()
        .flat_map(|clause| &clause.predicates);
    quote!(#(#predicates,)*)
}

/// Every bound on a type, whether it was written inline or in the `where` clause.
fn predicates(generics: &Generics) -> impl Iterator<Item = WherePredicate> {
    let inline = generics
        .type_params()
        .filter(|parameter| !parameter.bounds.is_empty());
    let inline = inline.map(|syn::TypeParam { ident, bounds, .. }| parse_quote!(#ident: #bounds));
    inline.chain(
        generics
            .where_clause
            .iter()
            .flat_map(|clause| clause.predicates.clone()),
    )
}

/// Whether `name` is a type parameter with `Field`, or a trait that extends it, among its bounds.
pub fn is_field_parameter(name: &Ident, generics: &Generics) -> bool {
    let is_field = |bound: &TypeParamBound| {
        matches!(bound, TypeParamBound::Trait(bound) if matches!(bound.modifier, syn::TraitBoundModifier::Maybe(_))
            || bound.path.segments.last().is_some_and(|last| ["Field", "KeyField", "SerializeField"].iter().any(|name| last.ident == name)))
    };
    predicates(generics).any(|predicate| {
        matches!(&predicate, WherePredicate::Type(bounded) if as_ident(&bounded.bounded_ty) == Some(name) && bounded.bounds.iter().any(is_field))
    })
}

/// The parameters that `types` mention, with the bounds that mention no others.
pub fn mentioned_by(types: &TokenStream, outer: &Generics) -> Generics {
    let is_needed = |parameter: &&GenericParam| {
        !matches!(parameter, GenericParam::Lifetime(_))
            && mentions(types.clone(), name_of(parameter))
    };
    let (needed, unneeded): (Vec<_>, Vec<_>) = outer.params.iter().partition(is_needed);
    let mut generics = Generics::default();
    for parameter in needed {
        let name = name_of(parameter);
        if let GenericParam::Const(syn::ConstParam { ty, .. }) = parameter {
            generics.params.push(parse_quote!(const #name: #ty));
        } else {
            generics.params.push(parse_quote!(#name));
            generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(#name: 'static));
        }
    }
    let stands_alone = |predicate: &WherePredicate| {
        !unneeded
            .iter()
            .any(|parameter| mentions(predicate.to_token_stream(), name_of(parameter)))
    };
    generics
        .make_where_clause()
        .predicates
        .extend(predicates(outer).filter(stands_alone));
    generics
}

/// The generics of a struct with these fields, with the bounds that make each a `Field`.
pub fn needed_by(fields: &[Field], outer: &Generics) -> Generics {
    let types = fields.iter().map(Field::ty);
    let mut generics = mentioned_by(&quote!(#(#types)*), outer);
    for field in fields {
        if let Kind::Value(ty) = &field.kind
            && is_generic(field, outer)
        {
            generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(#ty: ::core::clone::Clone + ::core::marker::Send + 'static));
        }
    }
    generics
}

pub fn is_generic(field: &Field, generics: &Generics) -> bool {
    generics
        .type_params()
        .any(|parameter| mentions(field.ty(), &parameter.ident))
}

/// Whether a bound is one that [`needed_by`] adds, and so one that the user need not have written.
pub fn is_implied(predicate: &WherePredicate) -> bool {
    let is_static = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Lifetime(lifetime) if lifetime.ident == "static");
    let is_relaxed = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Trait(bound) if !matches!(bound.modifier, syn::TraitBoundModifier::None));
    matches!(predicate, WherePredicate::Type(bounded) if bounded.bounds.iter().any(is_static) && !bounded.bounds.iter().any(is_relaxed))
}
