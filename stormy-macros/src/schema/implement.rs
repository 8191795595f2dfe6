//! Implements `Schema` for a struct, and `Has` for each of its fields.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::field::{Field, Kind};
use super::vet::is_known;
use super::{Schema, nested};
use crate::names;

impl Schema {
    pub(super) fn implement(&self) -> TokenStream {
        let (name, marker, parameters, bounds) =
            (&self.name, self.marker(), self.parameters(), self.bounds());
        let row = self.row(&quote!('row));
        let fields: Vec<_> = self.fields.iter().map(|field| &field.name).collect();
        let texts = fields.iter().map(|field| names::text(field));
        let types: Vec<_> = self.fields.iter().map(Field::ty).collect();
        let seen = self.fields.iter().map(|field| field.seen_as(&quote!('row)));
        let list = types.iter().rfold(
            quote!(()),
            |tail, head| quote!(::stormy::__private::Cons<#head, #tail>),
        );
        let moved = nested(fields.iter().map(|field| quote!(row.#field)));
        let copied = nested(
fields.iter().zip(&types).map(|(field, ty)| quote!(<::stormy::Ref<'row, #ty> as ::core::clone::Clone>::clone(&row.#field))),
        );
        let locals: Vec<_> = (0..fields.len())
            .map(|index| format_ident!("field_{index}"))
            .collect();
        let pattern = nested(locals.iter().map(|local| quote!(#local)));
        let weights = self.fields.iter().filter_map(weight);
        let register = register(&self.fields);
        let lookups = self
            .fields
            .iter()
            .enumerate()
            .map(|(index, field)| self.has(index, field));
        quote! {
            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            #[allow(unused_variables, unused_imports, unused_parens, clippy::all, clippy::pedantic)]
            impl<#parameters> ::stormy::Schema for #marker where #bounds {
                type Row<'row> = #row;
                type Values = (#(<#types as ::stormy::Field>::Owned),*);
                type Fields = #list;
                type Parts<'row> = (#(::core::option::Option<#seen>,)*);

                const NAMES: &'static [&'static str] = &[#(#texts),*];

                #[inline(always)]
                fn into_fields(row: Self::Row<'_>) -> ::stormy::Ref<'_, Self::Fields> {
                    #moved
                }

                #[inline(always)]
                fn from_fields(#pattern: ::stormy::Ref<'_, Self::Fields>) -> Self::Row<'_> {
                    #name { #(#fields: #locals),* }
                }

                #[inline(always)]
                fn copy_fields<'row>(row: &Self::Row<'row>) -> ::stormy::Ref<'row, Self::Fields> {
                    #copied
                }

                #[inline(always)]
                fn into_parts(row: Self::Row<'_>) -> Self::Parts<'_> {
                    (#(::core::option::Option::Some(row.#fields),)*)
                }

                #[inline]
                fn into_values(row: Self::Row<'_>) -> Self::Values {
                    (#(<#types as ::stormy::Field>::to_owned(row.#fields)),*)
                }

                #[inline(always)]
                fn weight(row: &Self::Row<'_>) -> usize {
                    use ::stormy::__private::{WeighOpaque as _, WeighSerialized as _};
                    0 #(+ #weights)*
                }

                #register

                fn inspect(row: &Self::Row<'_>, each: &mut dyn ::core::ops::FnMut(&dyn ::core::fmt::Debug)) {
                    use ::stormy::__private::{ShowDebug as _, ShowOpaque as _};
                    #(each((&::stormy::__private::Probe(&row.#fields)).shown());)*
                }
            }

            #(#lookups)*
        }
    }

    fn has(&self, index: usize, field: &Field) -> TokenStream {
        let (marker, parameters, bounds) = (self.marker(), self.parameters(), self.bounds());
        let (hash, ty, index) = (
            names::hash(&field.name),
            field.ty(),
            syn::Index::from(index),
        );
        quote! {
            #[automatically_derived]
            #[allow(clippy::all, clippy::pedantic)]
            impl<#parameters> ::stormy::__private::Has<#hash> for #marker where #bounds {
                type Type = #ty;

                #[inline(always)]
                fn take<'row>(parts: &mut Self::Parts<'row>) -> ::stormy::Ref<'row, Self::Type> {
                    parts.#index.take().expect("a field is taken once")
                }
            }
        }
    }
}

/// Text is measured as it is copied, so only values need weighing.
fn weight(field: &Field) -> Option<TokenStream> {
    let name = &field.name;
    match &field.kind {
        Kind::Value(_) => Some(quote!((&::stormy::__private::Probe(&row.#name)).weight())),
        Kind::Generic(ty) => Some(quote!(<#ty as ::stormy::Field>::weight(&row.#name))),
        Kind::Text(_) | Kind::OptionalText(_) => None,
    }
}

fn register(fields: &[Field]) -> Option<TokenStream> {
    // A `&'static str` would be chosen for a codec, and only then fail to compile.
    let is_own = |field: &&Field| {
        matches!(&field.kind, Kind::Value(ty) if !is_known(ty)) && !field.type_name().contains('&')
    };
    let types: Vec<_> = fields.iter().filter(is_own).map(Field::ty).collect();
    (!types.is_empty()).then(|| quote! {
        fn register(codecs: &mut ::stormy::__private::Codecs) {
            use ::stormy::__private::{Crosses as _, StaysHere as _};
            #((&::stormy::__private::ValueProbe::<#types>(::core::marker::PhantomData)).register(codecs);)*
        }
    })
}
