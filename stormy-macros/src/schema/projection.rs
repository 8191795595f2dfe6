//! Reading a schema's fields, by name, from any stream that has them.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::field::{Field, Kind};
use super::{Schema, literally};
use crate::names;

impl Schema {
    /// Implements `Projection` for `via`, taking each field from the source's field of the matching name
    /// in `sources`. `subject` starts the messages, as in "bolt `Count` reads".
    pub fn projection(&self, via: &TokenStream, sources: &[&Ident], subject: &str) -> TokenStream {
        let (name, marker, parameters, bounds) =
            (&self.name, self.marker(), self.parameters(), self.bounds());
        let reads: Vec<_> = self
            .fields
            .iter()
            .zip(sources)
            .enumerate()
            .map(|(index, (field, source))| Read::new(index, field, source, name, subject))
            .collect();
        let traits = reads.iter().map(|read| &read.traits);
        let needs = reads.iter().map(|read| &read.needs);
        let takes = reads.iter().map(|read| &read.take);
        let (fields, values) = (
            self.fields.iter().map(|field| &field.name),
            reads.iter().map(|read| &read.value),
        );
        quote! {
            #[allow(dead_code, unused_mut, unused_variables, non_camel_case_types, clippy::all, clippy::pedantic)]
            const _: () = {
                type __Found0<S> = S;

                #(#traits)*

                impl<__S: ::stormy::Schema, #parameters> ::stormy::__private::Projection<__S> for #via where #(#needs)* #bounds {
                    type To = #marker;

                    #[inline(always)]
                    fn project<__R>(row: ::stormy::Row<'_, __S>, then: impl ::core::ops::FnOnce(::stormy::Row<'_, Self::To>) -> __R) -> __R {
                        let mut parts = <__S as ::stormy::Schema>::into_parts(row);
                        #(#takes)*
                        then(#name { #(#fields: #values),* })
                    }
                }
            };
        }
    }
}

/// How one field is read. Its two traits exist to carry messages that name it.
///
/// The lookup is implemented for the type of the field before, which stays unknown if that one is
/// missing. So an edge that lacks several fields gets one error.
struct Read {
    traits: TokenStream,
    needs: TokenStream,
    take: TokenStream,
    value: TokenStream,
}

impl Read {
    fn new(index: usize, field: &Field, source: &Ident, reader: &Ident, subject: &str) -> Self {
        let (text, hash, ty) = (
            names::text(source),
            names::hash(source),
            field.unvetted_ty(),
        );
        let (declares, is_type) = (
            format_ident!("Has_{text}_for_{reader}"),
            format_ident!("Is_{text}_of_{reader}"),
        );
        let missing = format!("{subject} the field `{text}`, which this edge does not carry");
        let missing_label = format!("`{{S}}` has no `{text}`");
        let mismatch_label = format!("needs `{}`", literally(&field.signature()));
        let rename = format!("an edge can rename a field: `-> select(other as {text}) ->`");
        let mismatch = format!(
            "{subject} the field `{text}` as `{}`, but the stream declares it as `{{Self}}`",
            literally(&field.type_name())
        );

        let local = format_ident!("value_{index}");
        let (before, found) = (
            format_ident!("__Found{index}"),
            format_ident!("__Found{}", index + 1),
        );
        let (convert, implementation, body, argument) = match field.kind {
            Kind::Text(_) | Kind::OptionalText(_) => (
                quote!(fn convert<'a>(value: &'a ::stormy::Ref<'_, Self>) -> ::stormy::Ref<'a, To>),
                quote!(impl<To: ::stormy::Field + ?Sized, From: ::stormy::__private::Lend<To> + ?Sized> #is_type<To> for From),
                quote!(From::lend(value)),
                quote!(&#local),
            ),
            Kind::Generic(_) => (
                quote!(fn convert<'a, 'b: 'a>(value: ::stormy::Ref<'b, Self>) -> ::stormy::Ref<'a, To>),
                quote!(impl<To: ::stormy::Field + ?Sized> #is_type<To> for To),
                quote!(To::shorten(value)),
                quote!(#local),
            ),
            Kind::Value(_) => (
                quote!(fn convert(value: ::stormy::Ref<'_, Self>) -> To),
                quote!(impl<To: ::core::clone::Clone + ::core::marker::Send + 'static> #is_type<To> for To),
                quote!(value),
                quote!(#local),
            ),
        };
        // A value's type has been vetted already, and a bound here would repeat that error.
        let bound = field.borrows().then(|| quote!(: ::stormy::Field + ?Sized));
        let take = quote!(fn take<'a>(parts: &mut <S as ::stormy::Schema>::Parts<'a>) -> ::stormy::Ref<'a, Self::Type>);
        Self {
            traits: quote! {
                #[diagnostic::on_unimplemented(message = #missing, label = #missing_label, note = #rename)]
                pub trait #declares<S: ::stormy::Schema> {
                    type Type: ::stormy::Field + ?Sized;
                    #take;
                }

                #[diagnostic::do_not_recommend]
                impl<S: ::stormy::__private::Has<#hash>, Before: ?Sized> #declares<S> for Before {
                    type Type = <S as ::stormy::__private::Has<#hash>>::Type;

                    #[inline(always)]
                    #take {
                        <S as ::stormy::__private::Has<#hash>>::take(parts)
                    }
                }

                type #found<S> = <#before<S> as #declares<S>>::Type;

                #[diagnostic::on_unimplemented(message = #mismatch, label = #mismatch_label)]
                pub trait #is_type<To #bound>: ::stormy::Field {
                    #convert;
                }

                #[diagnostic::do_not_recommend]
                #implementation {
                    #[inline(always)]
                    #convert {
                        #body
                    }
                }
            },
            needs: quote!(#before<__S>: #declares<__S>, #found<__S>: #is_type<#ty>,),
            take: quote!(let #local = <#before<__S> as #declares<__S>>::take(&mut parts);),
            value: quote!(<#found<__S> as #is_type<#ty>>::convert(#argument)),
        }
    }
}
