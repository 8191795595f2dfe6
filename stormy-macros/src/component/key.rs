//! Generates the hashing of a bolt's key, and the check that its edges respect it.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use super::Key;
use crate::names;
use crate::schema::field::Field;
use crate::schema::{Schema, nested, nested_path};

fn position(name: &Ident, input: &[Field]) -> usize {
    input
        .iter()
        .position(|field| field.name == *name)
        .expect("checked")
}

pub(super) fn fields(key: &Key, input: &[Field]) -> Vec<Field> {
    key.fields
        .iter()
        .map(|name| input[position(name, input)].clone())
        .collect()
}

/// Generates what the key is by itself, and how it is found in each of `inputs`.
pub(super) fn generate(
    bolt: &Ident,
    declared: &Key,
    key: &Schema,
    inputs: &[Schema],
) -> TokenStream {
    let (marker, parameters, bounds) = (key.marker(), key.parameters(), key.bounds());
    let texts = declared.fields.iter().map(names::text);
    let in_key: Vec<_> = (0..declared.fields.len()).map(nested_path).collect();
    let (traits, hashable): (Vec<_>, Vec<_>) = declared
        .fields
        .iter()
        .zip(&key.fields)
        .map(|(name, field)| hashable(bolt, name, field))
        .unzip();
    let feed = feed(&hashable, &in_key);
    let inputs = inputs
        .iter()
        .map(|input| key_of(declared, key, input, &hashable));
    // A `&'static str` would be chosen for a codec, and only then fail to compile.
    let codec = if key.signature().contains('&') {
        quote!(::core::option::Option::None)
    } else {
        quote!(
            (&::stormy::__private::KeyProbe::<Self::Fields>(::core::marker::PhantomData)).codec()
        )
    };
    let routes = routes(bolt, declared, key);
    quote! {
        #(#traits)*

        impl<#parameters> ::stormy::__private::Keying for #marker where #bounds {
            const KEY: &'static [&'static str] = &[#(#texts),*];
            type Kind = ::stormy::__private::Keyed;
        }

        impl<#parameters> ::stormy::__private::KeySchema for #marker where #bounds {
            fn feed(slots: &::stormy::__private::Slots<'_, Self>, part: ::stormy::__private::KeyMask, hasher: &mut ::stormy::__private::KeyHasher) {
                #feed
            }

            fn same(a: &::stormy::__private::Slots<'_, Self>, b: &::stormy::__private::Slots<'_, Self>) -> bool {
                #(#hashable::same(&a #in_key, &b #in_key))&&*
            }

            #[allow(unused_imports)]
            fn codec() -> ::core::option::Option<::stormy::__private::KeyCodec<Self::Fields>> {
                use ::stormy::__private::{HasCodec as _, LacksCodec as _};
                #codec
            }
        }

        #(#inputs)*
        #routes
    }
}

/// Hashes the chosen part of the fields at `paths` in `slots`.
fn feed(hashable: &[TokenStream], paths: &[TokenStream]) -> TokenStream {
    let bits = (0..paths.len()).map(|index| 1u64 << index);
    quote!(#(if part & #bits != 0 {
        #hashable::hash(&slots #paths, hasher);
    })*)
}

fn key_of(declared: &Key, key: &Schema, input: &Schema, hashable: &[TokenStream]) -> TokenStream {
    let (key_type, input_type) = (key.marker(), input.marker());
    let (parameters, bounds) = (input.parameters(), input.bounds());
    let in_input: Vec<_> = declared
        .fields
        .iter()
        .map(|name| nested_path(position(name, &input.fields)))
        .collect();
    let in_key = (0..in_input.len()).map(nested_path);
    let feed = feed(hashable, &in_input);
    let extracted = nested(
        in_input
            .iter()
            .map(|path| quote!(::core::clone::Clone::clone(&slots #path))),
    );
    quote! {
        impl<#parameters> ::stormy::__private::Routing<#input_type> for #key_type where #bounds {
            #[inline(always)]
            fn hash(slots: &::stormy::__private::Slots<'_, #input_type>, part: ::stormy::__private::KeyMask, hasher: &mut ::stormy::__private::KeyHasher) {
                #feed
            }
        }

        impl<#parameters> ::stormy::__private::KeyOf<#input_type> for #key_type where #bounds {
            #[inline(always)]
            fn matches(key: &::stormy::__private::Slots<'_, Self>, slots: &::stormy::__private::Slots<'_, #input_type>) -> bool {
                #(#hashable::same(&key #in_key, &slots #in_input))&&*
            }

            fn extract<'row>(slots: &::stormy::__private::Slots<'row, #input_type>) -> ::stormy::__private::Slots<'row, Self> {
                #extracted
            }
        }
    }
}

/// Returns a trait that carries the message for a field that cannot be hashed, and the path to it.
fn hashable(bolt: &Ident, name: &Ident, field: &Field) -> (TokenStream, TokenStream) {
    let text = names::text(name);
    let (hashable, span) = (format_ident!("Hashable_{text}"), names::at(name.span()));
    let message = format!(
        "the key `{text}` of bolt `{bolt}` cannot be hashed: `{{Self}}` is not `Hash + Eq`"
    );
    let hash = quote!(fn hash(slot: &::stormy::__private::Slot<'_, Self>, hasher: &mut ::stormy::__private::KeyHasher));
    let same = quote!(fn same(a: &::stormy::__private::Slot<'_, Self>, b: &::stormy::__private::Slot<'_, Self>) -> bool);
    let definition = quote! {
        #[diagnostic::on_unimplemented(message = #message, label = "cannot be a key")]
        #[allow(non_camel_case_types)]
        trait #hashable: ::stormy::Field {
            #hash;
            #same;
        }

        #[diagnostic::do_not_recommend]
        impl<F: ::stormy::KeyField + ?Sized> #hashable for F {
            #[inline(always)]
            #hash {
                <F as ::stormy::KeyField>::hash(slot, hasher)
            }

            #[inline(always)]
            #same {
                <F as ::stormy::KeyField>::same(a, b)
            }
        }
    };
    let ty = field.ty();
    (definition, quote_spanned!(span=> <#ty as #hashable>))
}

fn routes(bolt: &Ident, declared: &Key, key: &Schema) -> TokenStream {
    let (marker, parameters, bounds) = (key.marker(), key.parameters(), key.bounds());
    let (fields, hashes) = (
        names::join(&declared.fields),
        declared.fields.iter().map(names::hash),
    );
    let (reason, harm) = if declared.has_state() {
        ("is keyed by", "split one key's state")
    } else {
        ("must keep the order of each", "reorder one key's tuples")
    };
    let message = format!(
        "bolt `{bolt}` {reason} `{fields}`, so it must be fed by `fields({fields})` or `global`"
    );
    let label = format!("this would {harm} across tasks");
    quote! {
        #[diagnostic::on_unimplemented(message = #message, label = #label)]
        pub trait KeepsKeysTogether {}

        pub trait InKey {}
        #(impl InKey for ::stormy::__private::By<#hashes> {})*

        #[diagnostic::do_not_recommend]
        impl<L: ::stormy::__private::Label<Means: InKey>> KeepsKeysTogether for L {}

        impl<__L: KeepsKeysTogether, #parameters> ::stormy::__private::Allows<__L> for #marker where #bounds {}
    }
}
