//! Generates a component's part in checkpoints.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::Saving;
use crate::names;

/// The items of its `Component` impl.
pub(super) fn items(saving: &Saving) -> TokenStream {
    let this = quote!(self);
    let body = match saving {
        Saving::Custom(word) => {
            quote_spanned!(names::at(word.span())=> ::stormy::__private::checkpointed::<Self>(#this))
        }
        Saving::Fields(fields) => {
            // Sorted, so that reordering the list changes nothing that is stored.
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort();
            let fields = fields.iter().map(|field| {
                let text = names::text(field);
                quote_spanned!(names::at(field.span())=> (#text, &mut #this.#field as &mut dyn ::stormy::__private::StateField))
            });
            quote!(::core::option::Option::Some(::std::boxed::Box::new(
                ::stormy::__private::StateFields(::std::vec![#(#fields),*])
            )))
        }
    };
    quote! {
        fn participant(&mut #this) -> ::stormy::__private::AnyParticipant<'_> {
            #body
        }
    }
}
