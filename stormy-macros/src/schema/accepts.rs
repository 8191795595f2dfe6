//! The shapes in which a schema's tuples can be emitted.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::field::{Field, Kind, as_ident};
use super::{Schema, generics, literally};

impl Schema {
    /// `subject` starts the message for any other shape, as in "`Split` emits".
    pub fn accepts(&self, subject: &str) -> TokenStream {
        let (marker, parameters, bounds) = (self.marker(), self.parameters(), self.bounds());
        let arguments = generics::names(&self.generics);
        let emit = format_ident!("Into{}", self.name);
        // A faulty field type among the trait's arguments silences the errors of emits.
        let vetted = self.fields.iter().filter_map(|field| field.vetted.as_ref());
        let shape = quote!(#emit<(#(#vetted,)*), #(#arguments),*>);
        let (any_row, own_row) = (self.row(&quote!('_)), self.row(&quote!('row)));
        let signature =
            quote!(fn with_row<__R>(self, then: impl ::core::ops::FnOnce(#any_row) -> __R) -> __R);
        let message = if self.fields.is_empty() {
            "cannot emit `{Self}`: the stream declares no fields".to_owned()
        } else {
            format!(
                "{subject} `({})`, which `{{Self}}` does not match",
                literally(&self.signature())
            )
        };
        let label = match self.fields.len() {
            0 => "declare them in the attribute, as in `output(name: str)`".to_owned(),
            1 => format!(
                "expected a `{}`, or a `{}`",
                literally(&self.fields[0].type_name()),
                self.name
            ),
            count => format!(
                "expected a tuple of these {count} values in order, or a `{}`",
                self.name
            ),
        };

        let by_struct = self.struct_is_unambiguous().then(|| {
            quote! {
                #[diagnostic::do_not_recommend]
                impl<'row, #parameters> #shape for #own_row where #bounds {
                    #[inline(always)]
                    #signature {
                        then(self)
                    }
                }
            }
        });

        let values: Vec<_> = self
            .fields
            .iter()
            .enumerate()
            .map(|(index, field)| Value::new(index, field))
            .collect();
        let text_parameters = values.iter().filter_map(|value| value.parameter.as_ref());
        let (types, locals) = (
            values.iter().map(|value| &value.ty),
            values.iter().map(|value| &value.local),
        );
        let (name, fields) = (&self.name, self.fields.iter().map(|field| &field.name));
        let expressions = values.iter().map(|value| &value.expression);
        quote! {
            #[allow(unused_parens, unused_lifetimes, non_camel_case_types, clippy::all, clippy::pedantic)]
            const _: () = {
                #[diagnostic::on_unimplemented(message = #message, label = #label)]
                pub trait #emit<__Vetted, #parameters> where #bounds {
                    #signature;
                }

                impl<__V: #shape, #parameters> ::stormy::Accepts<__V> for #marker where #bounds {
                    #[inline(always)]
                    fn with_row<__R>(value: __V, then: impl ::core::ops::FnOnce(::stormy::Row<'_, Self>) -> __R) -> __R {
                        <__V as #shape>::with_row(value, then)
                    }
                }

                #by_struct

                #[diagnostic::do_not_recommend]
                impl<'row, #(#text_parameters,)* #parameters> #shape for (#(#types),*) where #bounds {
                    #[inline(always)]
                    #signature {
                        let (#(#locals),*) = self;
                        then(#name { #(#fields: #expressions),* })
                    }
                }
            };
        }
    }

    /// The compiler cannot rule out that a lone field of an associated type is the struct itself.
    fn struct_is_unambiguous(&self) -> bool {
        match &self.fields[..] {
            [
                field @ Field {
                    kind: Kind::Value(ty),
                    ..
                },
            ] => as_ident(ty).is_some() || !generics::is_generic(field, &self.generics),
            [
                Field {
                    kind: Kind::Generic(_),
                    ..
                },
            ] => false,
            _ => true,
        }
    }
}

/// One position of an emitted Rust tuple.
struct Value {
    parameter: Option<TokenStream>,
    ty: TokenStream,
    local: proc_macro2::Ident,
    expression: TokenStream,
}

impl Value {
    fn new(index: usize, field: &Field) -> Self {
        let local = format_ident!("value_{index}");
        if let Kind::Text(text) = &field.kind {
            let ty = format_ident!("__Text{index}");
            let expression = quote!(::core::convert::AsRef::<#text>::as_ref(&#local));
            Self {
                parameter: Some(quote!(#ty: ::core::convert::AsRef<#text>)),
                ty: quote!(#ty),
                local,
                expression,
            }
        } else {
            Self {
                parameter: None,
                ty: field.seen_as(&quote!('row)),
                expression: field.shortened(&quote!(#local)),
                local,
            }
        }
    }
}
