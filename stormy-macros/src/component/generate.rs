//! Generates a component's schemas, and records them in its traits.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{DeriveInput, Generics, Type};

use super::{Arguments, Key, Role, Tuples, saving, time};
use crate::names;
use crate::schema::field::Field;
use crate::schema::{Schema, generics};

pub(super) fn generate(role: Role, item: &DeriveInput, arguments: &Arguments) -> TokenStream {
    let mut generator = Generator {
        item,
        generics: item.generics.clone(),
        named: TokenStream::new(),
        unnamed: TokenStream::new(),
    };
    let name = &item.ident;
    let out = arguments
        .output
        .as_ref()
        .map(|tuples| generator.stream(tuples, "Output", &format!("`{name}` emits")));
    let named_streams = arguments.streams.iter().map(|stream| {
        let subject = format!(
            "the stream `{}` of `{name}` carries",
            names::text(&stream.name)
        );
        (
            stream.name.clone(),
            generator.stream(&stream.tuples, &names::camel_case(&stream.name), &subject),
            mode(stream.direct),
        )
    });
    let mut streams: Vec<_> = named_streams.collect();
    let bolt = (role == Role::Bolt).then(|| generator.bolt(arguments));
    let added = bolt.iter().flat_map(|bolt| &bolt.streams);
    streams
        .extend(added.map(|(name, schema)| (format_ident!("{name}"), schema.clone(), mode(false))));
    let streams = generator.streams_struct(&streams);

    let Generator {
        generics,
        named,
        unnamed,
        ..
    } = generator;
    let (parameters, type_arguments, bounds) = generics.split_for_impl();
    let implement = |declared: TokenStream, items: &TokenStream| quote!(#[diagnostic::do_not_recommend] impl #parameters #declared for #name #type_arguments #bounds { #items });
    let component = implement(
        quote!(::stormy::Component),
        &component_items(role, item, arguments, out.as_ref(), &streams),
    );
    let output = out.map(|_| implement(quote!(::stormy::__private::DeclaredOutput), &quote!()));
    let declared: TokenStream = match bolt {
        Some(bolt) => bolt
            .impls
            .into_iter()
            .map(|(declared, items)| implement(declared, &items))
            .collect(),
        None => implement(quote!(::stormy::DeclaredSpout), &quote!()),
    };
    quote! {
        #named

        #[allow(unused_variables, missing_docs, clippy::all, clippy::pedantic)]
        const _: () = {
            #unnamed
            #component
            #declared
            #output
        };
    }
}

fn mode(direct: bool) -> TokenStream {
    if direct {
        quote!(::stormy::Direct)
    } else {
        quote!(::stormy::Grouped)
    }
}

fn component_items(
    role: Role,
    item: &DeriveInput,
    arguments: &Arguments,
    out: Option<&TokenStream>,
    streams: &TokenStream,
) -> TokenStream {
    let out = out.cloned().unwrap_or_else(|| quote!(::stormy::NoFields));
    let id = arguments
        .id
        .as_ref()
        .map_or_else(|| quote!(::stormy::__private::NoId), Type::to_token_stream);
    let mode = mode(arguments.direct.is_some());
    let kind = match (role, arguments.asynchronous.is_some()) {
        (Role::Spout, false) => quote!(Spout),
        (Role::Spout, true) => quote!(AsyncSpout),
        (Role::Bolt, true) => quote!(AsyncBolt),
        (Role::Bolt, false) if arguments.left.is_some() => quote!(JoinBolt),
        (Role::Bolt, false) if arguments.window.is_some() => quote!(WindowBolt),
        (Role::Bolt, false) if arguments.key.as_ref().is_some_and(Key::has_state) => {
            quote!(KeyedBolt)
        }
        (Role::Bolt, false) => quote!(Bolt),
    };
    let launch = item.generics.params.is_empty().then(|| {
        quote! {
            fn launch<'run, A: ::core::marker::Send + 'static>(self, run: fn(Self, A), assignment: A) -> ::stormy::__private::Launch<'run>
            where
                // `for` defers the bound, so that only `topology!` reports a struct that is not `Send`.
                for<'any> Self: ::core::marker::Send + 'run,
            {
                ::stormy::__private::Launch::Free(::std::boxed::Box::new(move || run(self, assignment)))
            }
        }
    });
    let time = arguments.event_time.as_ref().map(time::event_time);
    let saving = arguments.saving.as_ref().map(saving::items);
    quote! {
        type Out = #out;
        type Id = #id;
        type Mode = #mode;
        type Streams = #streams;
        type Kind = ::stormy::__private::kind::#kind;
        #time
        #saving
        #launch
    }
}

pub(super) struct Generator<'a> {
    pub item: &'a DeriveInput,
    /// The component's generics, with the bounds that its schemas need.
    generics: Generics,
    /// Items that the user may name, and items that only add clutter to their module.
    named: TokenStream,
    pub unnamed: TokenStream,
}

impl Generator<'_> {
    pub fn schema(&mut self, suffix: &str, fields: Vec<Field>) -> Schema {
        let name = Ident::new(
            &format!("{}{suffix}", names::text(&self.item.ident)),
            proc_macro2::Span::call_site(),
        );
        let schema = Schema::new(name, fields, &self.item.generics);
        let needed = schema
            .generics
            .where_clause
            .iter()
            .flat_map(|clause| clause.predicates.clone());
        self.generics
            .make_where_clause()
            .predicates
            .extend(needed.filter(generics::is_implied));
        schema
    }

    /// Defines a schema that users can name.
    pub fn public_schema(&mut self, suffix: &str, fields: Vec<Field>, doc: &str) -> Schema {
        let schema = self.schema(suffix, fields);
        self.named.extend(schema.define(&self.item.vis, doc));
        schema
    }

    /// Returns the stream's schema.
    fn stream(&mut self, tuples: &Tuples, suffix: &str, subject: &str) -> TokenStream {
        match tuples {
            Tuples::Schema(ty) => ty.to_token_stream(),
            Tuples::Fields(fields) => {
                let schema =
                    self.public_schema(suffix, fields.clone(), &format!("A tuple that {subject}."));
                self.unnamed.extend(schema.accepts(subject));
                schema.marker()
            }
        }
    }

    /// Defines the struct with a field for each `(name, schema, mode)`, and returns its type.
    fn streams_struct(&mut self, streams: &[(Ident, TokenStream, TokenStream)]) -> TokenStream {
        let (name, visibility) = (
            format_ident!(
                "{}Streams",
                self.item.ident,
                span = proc_macro2::Span::call_site()
            ),
            &self.item.vis,
        );
        let fields: Vec<_> = streams.iter().map(|(field, ..)| field).collect();
        let texts = fields.iter().map(|field| names::text(field));
        let types: Vec<_> = streams
            .iter()
            .map(|(_, schema, mode)| quote!(::stormy::Stream<#schema, #mode>))
            .collect();
        let needed = generics::mentioned_by(&quote!(#(#types)*), &self.generics);
        let (parameters, arguments, bounds) = needed.split_for_impl();
        self.unnamed.extend(quote! {
            #visibility struct #name #parameters #bounds {
                #(pub #fields: #types,)*
            }

            impl #parameters ::core::default::Default for #name #arguments #bounds {
                fn default() -> Self {
                    Self { #(#fields: ::core::default::Default::default(),)* }
                }
            }

            impl #parameters ::stormy::__private::Streams for #name #arguments #bounds {
                const NAMES: &'static [&'static str] = &[#(#texts),*];

                #[inline(always)]
                #[allow(unused_mut)]
                fn each(&mut self, mut visit: impl ::core::ops::FnMut(::stormy::__private::AnyStream<'_>)) {
                    #(visit(::stormy::__private::AnyStream::new(&mut self.#fields));)*
                }
            }
        });
        quote!(#name #arguments)
    }
}
