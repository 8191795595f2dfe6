//! What a faulty attribute expands to, so that it gives one error and no more.

use proc_macro2::TokenStream;
use quote::quote;
use syn::DeriveInput;

use super::Role;

/// Declares the component with the error in place of every type. The compiler shows equal errors once,
/// and keeps quiet about all that depends on a type with an error.
pub(super) fn generate(role: Role, item: &DeriveInput, error: &syn::Error) -> TokenStream {
    let (name, error) = (&item.ident, error.to_compile_error());
    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    let declared = match role {
        Role::Spout => {
            quote!(impl #parameters ::stormy::DeclaredSpout for #name #arguments #bounds {})
        }
        Role::Bolt => quote! {
            impl #parameters ::stormy::DeclaredBolt for #name #arguments #bounds {
                type In = #error;
                type Read = #error;
                type Routing = #error;
                type Errors = #error;

                fn errors(_: &mut Self::Streams) -> &mut ::stormy::Stream<Self::Errors> {
                    ::core::unreachable!()
                }

                fn with_error(_: ::stormy::Row<'_, Self::In>, _: &str, _: impl ::core::ops::FnOnce(::stormy::Row<'_, Self::Errors>)) {}
            }

            impl #parameters ::stormy::DeclaredKey for #name #arguments #bounds {
                type Key = #error;
            }
        },
    };
    quote! {
        impl #parameters ::stormy::Component for #name #arguments #bounds {
            type Out = #error;
            type Id = #error;
            type Mode = #error;
            type Streams = #error;
            type Kind = #error;
        }

        impl #parameters ::stormy::__private::DeclaredOutput for #name #arguments #bounds {}

        #declared
    }
}
