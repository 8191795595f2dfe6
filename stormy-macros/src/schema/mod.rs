//! A struct of tuple fields, and the code that makes it a schema.

mod accepts;
pub mod derive;
pub mod field;
pub mod generics;
mod implement;
pub mod projection;
pub mod vet;

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Generics, Visibility};

use self::field::Field;

pub struct Schema {
    pub name: Ident,
    pub fields: Vec<Field>,
    /// Its type and const parameters, with all their bounds in the `where` clause.
    pub generics: Generics,
    /// Whether the struct has a lifetime parameter.
    pub borrows: bool,
}

impl Schema {
    /// A schema whose struct is generated, with those of a component's generics that its fields need.
    pub fn new(name: Ident, fields: Vec<Field>, outer: &Generics) -> Self {
        let generics = generics::needed_by(&fields, outer);
        Self {
            name,
            borrows: fields.iter().any(Field::borrows),
            fields,
            generics,
        }
    }

    /// The struct, borrowing for `lifetime`.
    pub fn row(&self, lifetime: &TokenStream) -> TokenStream {
        let (name, arguments) = (&self.name, generics::names(&self.generics));
        let lifetime = self.borrows.then(|| quote!(#lifetime,));
        quote!(#name<#lifetime #(#arguments),*>)
    }

    /// The type that stands for the schema.
    pub fn marker(&self) -> TokenStream {
        self.row(&quote!('static))
    }

    /// The parameters for an `impl<..>`, each followed by a comma.
    pub fn parameters(&self) -> TokenStream {
        generics::parameters(&self.generics)
    }

    /// The bounds for a `where`, each followed by a comma.
    pub fn bounds(&self) -> TokenStream {
        generics::bounds(&self.generics)
    }

    /// The fields as they were declared, for messages.
    pub fn signature(&self) -> String {
        self.fields
            .iter()
            .map(Field::signature)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The struct and its `Schema` impl.
    pub fn define(&self, visibility: &Visibility, doc: &str) -> TokenStream {
        let (name, parameters, bounds) = (&self.name, self.parameters(), self.bounds());
        let lifetime = self.borrows.then(|| quote!('row,));
        let fields = self.fields.iter().map(|field| {
            let (attributes, name, ty) =
                (&field.attributes, &field.name, field.seen_as(&quote!('row)));
            let doc = attributes
                .is_empty()
                .then(|| format!("The field `{}`.", crate::names::text(name)))
                .into_iter();
            quote!(#(#attributes)* #(#[doc = #doc])* pub #name: #ty)
        });
        let (row, marker, implementation) =
            (self.row(&quote!('row)), self.marker(), self.implement());
        let label = name.to_string();
        quote! {
            #[doc = #doc]
            #[allow(non_camel_case_types, clippy::struct_field_names, clippy::struct_excessive_bools)]
            #visibility struct #name<#lifetime #parameters> where #bounds {
                #(#fields,)*
            }

            #[automatically_derived]
            impl<#lifetime #parameters> ::core::clone::Clone for #row where #bounds {
                #[inline(always)]
                fn clone(&self) -> Self {
                    ::stormy::__private::copy_row::<#marker>(self)
                }
            }

            #[automatically_derived]
            impl<#lifetime #parameters> ::core::fmt::Debug for #row where #bounds {
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    ::stormy::__private::debug_row::<#marker>(self, #label, f)
                }
            }

            #implementation
        }
    }
}

/// `(a, (b, ()))`, the shape in which a schema's fields are stored.
pub fn nested(items: impl DoubleEndedIterator<Item = TokenStream>) -> TokenStream {
    items.rfold(quote!(()), |tail, head| quote!((#head, #tail)))
}

/// The path to the item at `index` of a [`nested`] value.
pub fn nested_path(index: usize) -> TokenStream {
    let steps = std::iter::repeat_n(1, index)
        .chain([0])
        .map(syn::Index::from);
    quote!(#(.#steps)*)
}

/// Makes `text` safe inside the message of `on_unimplemented`.
pub fn literally(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}
