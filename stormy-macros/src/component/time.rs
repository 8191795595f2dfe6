//! Generates the reading of a tuple's time.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::Window;
use crate::names;
use crate::schema::field::{Field, Kind, inside_option};

fn millis(field: &Ident) -> TokenStream {
    let row = quote!(row);
    quote_spanned!(names::at(field.span())=> ::stormy::EventTime::millis(&#row.#field))
}

/// The items of the `Component` impl for an `event_time(field)`.
pub(super) fn event_time(field: &Ident) -> TokenStream {
    let millis = millis(field);
    quote! {
        const STAMPS: bool = true;

        #[inline(always)]
        fn event_time(row: &::stormy::Row<'_, Self::Out>) -> i64 {
            #millis
        }
    }
}

/// The items of the `Stamped` impl for one input, whose late tuples go to the stream `late`.
pub(super) fn stamped(
    window: &Window,
    input: &TokenStream,
    late: &str,
    key: &[Field],
) -> TokenStream {
    let (by_events, late) = (window.time.is_some(), Ident::new(late, Span::call_site()));
    let time = window.time.as_ref().map_or_else(|| quote!(0), millis);
    let is_optional = |field: &&Field| match &field.kind {
        Kind::OptionalText(_) => true,
        Kind::Value(ty) => inside_option(ty).is_some(),
        Kind::Text(_) | Kind::Generic(_) => false,
    };
    let optional = key.iter().filter(is_optional).map(|field| &field.name);
    quote! {
        const EVENT_TIME: bool = #by_events;

        #[inline(always)]
        fn time_of(row: &::stormy::Row<'_, #input>) -> i64 {
            #time
        }

        fn late(streams: &mut Self::Streams) -> &mut ::stormy::Stream<#input> {
            &mut streams.#late
        }

        #[inline(always)]
        fn lacks_key(row: &::stormy::Row<'_, #input>) -> bool {
            false #(|| row.#optional.is_none())*
        }
    }
}
