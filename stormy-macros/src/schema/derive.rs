//! `#[derive(Schema)]`.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Data, DeriveInput, Error, Fields, Lifetime, Type};

use super::field::{Field, Kind, bare, inside_option};
use super::{Schema, generics, vet};

pub fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    let item: DeriveInput = syn::parse2(item)?;
    let Data::Struct(syn::DataStruct {
        fields: Fields::Named(declared),
        ..
    }) = &item.data
    else {
        return Err(Error::new(
            item.ident.span(),
            format!(
                "the schema `{}` must be a struct with named fields",
                item.ident
            ),
        ));
    };
    if let Some(second) = item.generics.lifetimes().nth(1) {
        return Err(Error::new_spanned(
            second,
            "a schema has at most one lifetime",
        ));
    }
    let lifetime = item
        .generics
        .lifetimes()
        .next()
        .map(|parameter| &parameter.lifetime);
    let field = |field: &syn::Field| {
        Ok(Field::new(
            field.ident.clone().expect("named"),
            kind(&field.ty, lifetime)?,
        ))
    };
    let mut fields: Vec<_> = declared
        .named
        .iter()
        .map(field)
        .collect::<syn::Result<_>>()?;
    let mut code = vet::vet(&item.ident, fields.iter_mut(), &item.generics);
    let schema = Schema::new(item.ident.clone(), fields, &item.generics);

    code.extend(schema.implement());
    code.extend(schema.accepts("this stream carries"));
    let names: Vec<_> = schema.fields.iter().map(|field| &field.name).collect();
    code.extend(schema.projection(&schema.marker(), &names, &format!("`{}` needs", item.ident)));
    Ok(code)
}

fn kind(ty: &Type, lifetime: Option<&Lifetime>) -> syn::Result<Kind> {
    if !lifetime.is_some_and(|lifetime| generics::mentions(ty.to_token_stream(), &lifetime.ident)) {
        return Ok(Kind::Value(ty.clone()));
    }
    let borrowed = |ty: &Type, kind: fn(&Type) -> Option<Kind>| match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_none() => kind(&reference.elem),
        _ => None,
    };
    borrowed(ty, Kind::text)
        .or_else(|| borrowed(inside_option(ty)?, Kind::optional_text))
        .ok_or_else(|| {
            Error::new_spanned(
                ty,
                "a field can borrow only as `&str`, `&[u8]` or an `Option` of either",
            )
        })
}
