//! What a faulty attribute expands to, so that it gives one error and no more.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::{DeriveInput, Error, parse_quote};

use super::Role;

/// Declares the component with a faulty type in every place. The compiler keeps quiet about all that
/// depends on such a type.
pub(super) fn generate(role: Role, item: &DeriveInput, error: &Error) -> TokenStream {
    let (name, visibility, error) = (&item.ident, &item.vis, error.to_compile_error());
    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    let faulty = format_ident!("__{name}Faulty");
    let structs =
        ["Input", "Output", "Left", "Right"].map(|suffix| format_ident!("{name}{suffix}"));
    let declared = match role {
        Role::Spout => {
            quote!(impl #parameters ::stormy::DeclaredSpout for #name #arguments #bounds {})
        }
        Role::Bolt => quote! {
            impl #parameters ::stormy::DeclaredBolt for #name #arguments #bounds {
                type In = #faulty;
                type Read = #faulty;
                type Routing = #faulty;
                type Errors = #faulty;

                fn errors(_: &mut Self::Streams) -> &mut ::stormy::Stream<Self::Errors> {
                    ::core::unreachable!()
                }

                fn with_error(_: ::stormy::Row<'_, Self::In>, _: &str, _: impl ::core::ops::FnOnce(::stormy::Row<'_, Self::Errors>)) {}
            }

            impl #parameters ::stormy::DeclaredKey for #name #arguments #bounds {
                type Key = #faulty;
            }

            impl #parameters ::stormy::__private::Stamped<#faulty> for #name #arguments #bounds {
                const EVENT_TIME: bool = false;

                fn time_of(_: &::stormy::Row<'_, #faulty>) -> i64 {
                    0
                }

                fn late(_: &mut Self::Streams) -> &mut ::stormy::Stream<#faulty> {
                    ::core::unreachable!()
                }

                fn lacks_key(_: &::stormy::Row<'_, #faulty>) -> bool {
                    false
                }
            }

            impl #parameters ::stormy::DeclaredJoin for #name #arguments #bounds {
                type Left = #faulty;
                type Right = #faulty;
                type Key = #faulty;

                fn described(_: &str) -> ::stormy::Row<'_, Self::In> {
                    ::core::unreachable!()
                }
            }
        },
    };
    quote! {
        type #faulty = <[(); #error] as ::stormy::__private::Unless<()>>::Faulty;

        #(#visibility type #structs<'row> = #faulty;)*

        impl #parameters ::stormy::Component for #name #arguments #bounds {
            type Out = #faulty;
            type Id = #faulty;
            type Mode = #faulty;
            type Streams = #faulty;
            type Kind = #faulty;
        }

        impl #parameters ::stormy::__private::DeclaredOutput for #name #arguments #bounds {}

        #declared
    }
}

/// For an attribute on anything but a type. On `impl Trait for Name` it declares `Name`.
pub(super) fn misplaced(role: Role, item: TokenStream) -> TokenStream {
    let tokens: Vec<_> = item.into_iter().collect();
    let error = |place: &str| {
        Error::new(
            Span::call_site(),
            format!("this attribute belongs on {place}"),
        )
    };
    match &tokens[..] {
        [
            ..,
            TokenTree::Ident(word),
            TokenTree::Ident(name),
            TokenTree::Group(_),
        ] if word == "for" => {
            let error = error(&format!("the struct `{name}`, not on its `impl`"));
            generate(role, &parse_quote!(struct #name;), &error)
        }
        _ => error("a struct").into_compile_error(),
    }
}
