//! Checks once that a user's type can be a field, rather than at each of its many uses.

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::Generics;
use syn::spanned::Spanned;

use super::field::{Field, Kind, as_ident};
use super::generics;
use crate::names;

/// Types that are not worth the compiler's time to check.
const KNOWN: &[&str] = &[
    "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32",
    "u64", "u128", "usize", "String",
];

pub fn is_known(ty: &syn::Type) -> bool {
    as_ident(ty).is_some_and(|name| KNOWN.iter().any(|known| name == known))
}

/// Defines an alias for each type, which is faulty unless that type is a `Field`, and has the fields use it.
pub fn vet<'a>(
    owner: &Ident,
    fields: impl Iterator<Item = &'a mut Field>,
    outer: &Generics,
) -> TokenStream {
    let (mut aliases, mut code) = (HashMap::new(), TokenStream::new());
    for field in fields {
        let Kind::Value(ty) = &field.kind else {
            continue;
        };
        if is_known(ty)
            || generics::names(outer)
                .iter()
                .any(|name| generics::mentions(field.ty(), name))
            || generics::mentions(field.ty(), &format_ident!("Self"))
        {
            continue;
        }
        let (span, number) = (names::at(ty.span()), aliases.len());
        let alias = aliases.entry(field.type_name()).or_insert_with(|| {
            let alias = format_ident!("__{owner}Field{number}", span = span);
            let message = format!(
                "the field `{}` has the type `{{Self}}`, which is not `Clone + Send`",
                names::text(&field.name)
            );
            code.extend(quote_spanned! {span=>
                #[allow(non_camel_case_types, unused_qualifications, clippy::all, clippy::pedantic)]
                type #alias = <[(); {
                    #[diagnostic::on_unimplemented(message = #message, label = "tuples are copied between threads")]
                    trait CloneAndSend {}
                    #[diagnostic::do_not_recommend]
                    impl<T: ::stormy::Field + ?::core::marker::Sized> CloneAndSend for T {}
                    const fn field<T: CloneAndSend + ?::core::marker::Sized>() -> usize {
                        0
                    }
                    field::<#ty>()
                }] as ::stormy::__private::Unless<#ty>>::Faulty;
            });
            alias
        });
        field.vetted = Some(Ident::new(&alias.to_string(), span));
    }
    code
}
