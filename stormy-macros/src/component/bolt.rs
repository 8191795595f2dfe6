//! Generates what a bolt has and a spout does not: its inputs, its key, and the streams added for it.

use proc_macro2::TokenStream;
use quote::quote;

use super::generate::Generator;
use super::{Arguments, Tuples, key, time};
use crate::names;
use crate::schema::Schema;
use crate::schema::field::{Field, as_ident};

pub(super) struct Bolt {
    /// Each trait that it implements, with the items.
    pub impls: Vec<(TokenStream, TokenStream)>,
    /// The name and schema of each stream that it did not declare.
    pub streams: Vec<(&'static str, TokenStream)>,
}

/// What an edge into a bolt is checked against.
struct Inlet {
    input: TokenStream,
    read: TokenStream,
    /// Its fields, unless it takes them from a schema.
    listed: Option<Vec<Field>>,
}

impl Generator<'_> {
    pub fn bolt(&mut self, arguments: &Arguments) -> Bolt {
        let inputs = self.listed_inputs(arguments);
        let key = arguments.key.as_ref().map(|declared| {
            let (name, fields) = (&self.item.ident, key::fields(declared, &inputs[0].fields));
            let key = self.public_schema("Key", fields, &format!("The key of `{name}`."));
            self.unnamed
                .extend(key::generate(name, declared, &key, &inputs));
            key
        });
        let key_type = key.as_ref().map(Schema::marker);
        let (mut impls, mut routing) = (Vec::new(), key_type.clone());
        let inlet = if let [left, right] = &inputs[..] {
            let (described, left, right) = (self.described(), left.marker(), right.marker());
            let name = &described.name;
            impls.push((
                quote!(::stormy::DeclaredJoin),
                quote! {
                    type Left = #left;
                    type Right = #right;
                    type Key = #key_type;

                    fn described(tuple: &str) -> ::stormy::Row<'_, Self::In> {
                        #name { tuple }
                    }
                },
            ));
            routing = None;
            Self::listed(&described)
        } else {
            if arguments.window.is_some()
                || arguments.key.as_ref().is_some_and(|key| key.has_state())
            {
                let key = key_type.unwrap_or_else(|| quote!(::stormy::NoFields));
                impls.push((quote!(::stormy::DeclaredKey), quote!(type Key = #key;)));
            }
            inputs
                .first()
                .map_or_else(|| self.unlisted(arguments), Self::listed)
        };
        let (declared, errors) = self.declared_bolt(&inlet, routing);
        impls.push((quote!(::stormy::DeclaredBolt), declared));

        let mut streams = vec![("errors", errors)];
        let schemas = inputs.iter().map(Schema::marker).chain([inlet.input]);
        for (&late, input) in arguments.late_streams().iter().zip(schemas) {
            let window = arguments.window.as_ref().expect("it has late streams");
            let key = key.as_ref().map_or(&[][..], |key| &key.fields);
            impls.push((
                quote!(::stormy::__private::Stamped<#input>),
                time::stamped(window, &input, late, key),
            ));
            streams.push((late, input));
        }
        Bolt { impls, streams }
    }

    /// Defines the schema of its `input(..)`, or those of its two sides.
    fn listed_inputs(&mut self, arguments: &Arguments) -> Vec<Schema> {
        let name = &self.item.ident;
        let lists = match &arguments.input {
            Some(Tuples::Fields(fields)) => {
                vec![("Input".into(), format!("bolt `{name}` reads"), fields)]
            }
            _ => Vec::from_iter(arguments.sides().map(|side| {
                (
                    names::camel_case(&side.keyword),
                    format!("the {} of join `{name}` reads", side.keyword),
                    &side.fields,
                )
            })),
        };
        let define = |(suffix, subject, fields): (String, String, &Vec<Field>)| {
            let input = self.public_schema(
                &suffix,
                fields.clone(),
                &format!("The fields that {subject}."),
            );
            let sources: Vec<_> = fields.iter().map(|field| &field.name).collect();
            self.unnamed
                .extend(input.projection(&input.marker(), &sources, &subject));
            input
        };
        lists.into_iter().map(define).collect()
    }

    fn listed(schema: &Schema) -> Inlet {
        Inlet {
            input: schema.marker(),
            read: schema.marker(),
            listed: Some(schema.fields.clone()),
        }
    }

    fn unlisted(&self, arguments: &Arguments) -> Inlet {
        let Some(Tuples::Schema(ty)) = &arguments.input else {
            return Inlet {
                input: quote!(::stormy::NoFields),
                read: quote!(::stormy::NoFields),
                listed: Some(Vec::new()),
            };
        };
        let mut parameters = self.item.generics.type_params();
        let is_parameter =
            as_ident(ty).is_some_and(|ty| parameters.any(|parameter| parameter.ident == *ty));
        Inlet {
            input: quote!(#ty),
            read: if is_parameter {
                quote!(::stormy::__private::Whole<#ty>)
            } else {
                quote!(#ty)
            },
            listed: None,
        }
    }

    /// Defines the input that a join has apart from its sides. Its `errors` stream is made from that, and
    /// an edge that ends there gets the message.
    fn described(&mut self) -> Schema {
        let schema = self.schema("Tuple", vec![Field::text("tuple")]);
        let marker = schema.marker();
        let message = format!(
            "bolt `{}` is a join, so an edge must end at its `.left` or its `.right`",
            self.item.ident
        );
        self.unnamed
            .extend(schema.define(&self.item.vis, "A tuple of either side."));
        self.unnamed.extend(quote! {
            #[diagnostic::on_unimplemented(message = #message, label = "which side?")]
            pub trait NamesASide {}

            impl<S: ::stormy::Schema + NamesASide> ::stormy::__private::Projection<S> for #marker {
                type To = Self;

                fn project<R>(_: ::stormy::Row<'_, S>, _: impl ::core::ops::FnOnce(::stormy::Row<'_, Self>) -> R) -> R {
                    ::core::unreachable!()
                }
            }
        });
        schema
    }

    /// Returns the items of `DeclaredBolt`, and the schema of the `errors` stream.
    fn declared_bolt(
        &mut self,
        inlet: &Inlet,
        routing: Option<TokenStream>,
    ) -> (TokenStream, TokenStream) {
        let Inlet {
            input,
            read,
            listed,
        } = inlet;
        let routing = routing.unwrap_or_else(|| quote!(::stormy::__private::AnyRouting));
        let (errors, with_error) = self.errors(listed.as_deref());
        let items = quote! {
            type In = #input;
            type Read = #read;
            type Routing = #routing;
            type Errors = #errors;

            fn errors(streams: &mut Self::Streams) -> &mut ::stormy::Stream<Self::Errors> {
                &mut streams.errors
            }

            fn with_error(row: ::stormy::Row<'_, Self::In>, error: &str, then: impl ::core::ops::FnOnce(::stormy::Row<'_, Self::Errors>)) {
                then(#with_error)
            }
        };
        (items, errors)
    }

    /// Returns the schema of the `errors` stream, and the expression for its tuple. Where the input's
    /// fields are not listed, it has them as one text.
    fn errors(&mut self, listed: Option<&[Field]>) -> (TokenStream, TokenStream) {
        let mut values: Vec<_> = match listed {
            None => vec![(
                Field::text("tuple"),
                quote!(&::stormy::__private::describe::<Self::In>(&row)),
            )],
            Some(fields) => {
                let kept = fields.iter().filter(|field| field.name != "error");
                kept.map(|field @ Field { name, .. }| {
                    (field.clone(), field.shortened(&quote!(row.#name)))
                })
                .collect()
            }
        };
        values.push((Field::text("error"), quote!(error)));
        let (fields, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        let schema = self.schema("Errors", fields);
        self.unnamed.extend(schema.define(
            &self.item.vis,
            "A tuple that could not be executed, and why.",
        ));
        let (name, fields) = (&schema.name, schema.fields.iter().map(|field| &field.name));
        (schema.marker(), quote!(#name { #(#fields: #values),* }))
    }
}
